"""Decorated functions in the program's own process."""
