"""The rows of a pandas data frame, in the layouts of `to_json` that are not already lists of objects."""

from chaostrace.traces.formats.node import Node


def rows(frame: Node, column: str) -> list[Node]:
    """Empty unless `frame` is a data frame that has `column`."""
    whole = frame.value
    if not isinstance(whole, dict) or not whole:
        return []
    if isinstance(names := whole.get("columns"), list) and column in names and isinstance(whole.get("data"), list):
        split = [
            dict(zip(map(str, names), row, strict=False)) if isinstance(row, list) else row for row in whole["data"]
        ]
        return Node(split, frame, "data").items()
    if not all(isinstance(each, dict) for each in whole.values()):
        return []
    if column in whole:
        return [Node({name: cells.get(key) for name, cells in whole.items()}, frame, key) for key in whole[column]]
    return [Node(row, frame, key) for key, row in whole.items()] if column in next(iter(whole.values())) else []
