"""Golden and faulted runs of a user's own program or function."""
