"""The diagnoser: runs a detector on traces from files, from the store, or as they arrive."""
