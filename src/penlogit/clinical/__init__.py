"""From a user's table of patients to a report and a saved model."""
