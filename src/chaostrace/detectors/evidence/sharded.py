"""A large table that is stored in parts, so that looking up a few keys does not load them all."""

import pickle
from typing import Generic, TypeVar

from chaostrace.detectors.shelf import loads

V = TypeVar("V")

_SHARDS = 1024


class ShardedTable(Generic[V]):
    """Its keys are digests."""

    def __init__(self) -> None:
        self._packed: dict[int, bytes] = {}
        self._open: dict[int, dict[int, V]] = {}

    def get(self, key: int) -> V | None:
        return self._shard(key).get(key)

    def __setitem__(self, key: int, value: V) -> None:
        self._shard(key)[key] = value
        self._packed.pop(key % _SHARDS, None)

    def _shard(self, key: int) -> dict[int, V]:
        number = key % _SHARDS
        if number not in self._open:
            self._open[number] = loads(self._packed[number]) if number in self._packed else {}
        return self._open[number]

    def __getstate__(self) -> object:
        changed = {number: shard for number, shard in self._open.items() if shard and number not in self._packed}
        self._packed.update((number, pickle.dumps(shard)) for number, shard in changed.items())
        return {"_packed": self._packed, "_open": {}}
