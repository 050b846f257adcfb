"""Data sets in folders: writing them, reading them back, and auditing them."""
