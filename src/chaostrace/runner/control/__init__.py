"""The control API of a standing proxy, through which runs attach to it."""
