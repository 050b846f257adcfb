"""Golden and faulted runs of the sample applications, and the benchmark built from them."""
