"""Chaos testing and fault diagnosis for multi-agent LLM systems.

The supported interface is the `chaostrace` command and the names in `__all__`. Submodules are internal.
"""

__all__: list[str] = []
