"""Checks of what callers pass, and its conversion to NumPy's arrays and plain numbers."""
