"""Keeps credentials, and content on request, out of everything that is stored."""
