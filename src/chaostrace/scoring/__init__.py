"""Labels, verdicts and metrics."""
