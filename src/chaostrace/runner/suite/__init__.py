"""Runs a plan on each of many prompts."""
