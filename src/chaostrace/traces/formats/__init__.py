"""Readers that turn a wire or file format into spans."""
