"""Figures: arrays and tables in, axes out."""
