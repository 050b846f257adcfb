"""The rows of a Parquet file, as JSON records for the other readers."""

import glob
import json
from collections.abc import Iterator
from pathlib import Path

import duckdb

from chaostrace.traces.database import as_utf8, connect
from chaostrace.traces.formats.node import MalformedError, Node, Record

MAGIC = b"PAR1"


def read_rows(path: Path) -> Iterator[Record]:
    try:
        with connect({"autoinstall_known_extensions": False, "threads": 1}) as db:
            query = "SELECT to_json(whole_row) FROM read_parquet(?, hive_partitioning = false) AS whole_row"
            rows = db.execute(query, [glob.escape(as_utf8(path))])
            for number, (row,) in enumerate(iter(rows.fetchone, None), 1):
                yield Record(f"row {number}", Node(json.loads(row)), len(row))
    except (duckdb.Error, ValueError, RecursionError) as error:
        raise MalformedError("as Parquet", " ".join(str(error).split())) from None
