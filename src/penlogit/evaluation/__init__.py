"""Metrics, nested cross-validation, the bootstrap, and the methods that they compare."""
