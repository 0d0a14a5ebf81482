"""The simulation scenarios and the UCI Arrhythmia data set."""
