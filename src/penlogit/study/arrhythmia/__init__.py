"""The Arrhythmia case study. Disease is the positive class throughout."""
