"""Runs applications: their A2A and MCP servers, the tool-calling loop, and the spans of each."""

import os

# The A2A SDK reads this on import. Left on, it traces its own internals with some sixty spans for a delegation.
os.environ.setdefault("OTEL_INSTRUMENTATION_A2A_SDK_ENABLED", "false")
