"""What can be put under test: a program or a Python function."""
