"""Encoders, heads and the one decoder. Needs torch and NumPy alone."""
