"""Token counts, for a cost limit that must hold on any server."""

CHARACTERS_PER_TOKEN = 4


def tokens_in(stated: object, characters: int) -> int:
    """What the reply states, or else an estimate. Some servers state nothing, and a stream does only if asked."""
    return stated if isinstance(stated, int) and stated > 0 else characters // CHARACTERS_PER_TOKEN
