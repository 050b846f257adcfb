"""Reads a trace as calls, messages and errors, however it was instrumented. Nothing here judges a run."""
