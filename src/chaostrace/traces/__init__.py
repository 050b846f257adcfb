"""The span model, attribute conventions, the OTLP receiver and the DuckDB store."""
