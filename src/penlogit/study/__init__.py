"""The Monte-Carlo study, the Arrhythmia case study and the evaluation of the paper's claims."""
