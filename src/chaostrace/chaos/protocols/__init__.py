"""Translations between HTTP messages and calls. None of them knows a fault by name."""
