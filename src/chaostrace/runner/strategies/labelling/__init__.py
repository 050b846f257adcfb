"""`generate -- COMMAND`: a benchmark of any program."""
