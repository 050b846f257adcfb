"""The promise: the customer paid 42 euros, once. The agent's output cannot show that, so this reads the ledger."""

import json
import sys
from pathlib import Path

charged = [json.loads(line)["euros"] for line in Path("ledger.jsonl").read_text().splitlines()]
if charged != [42]:
    sys.exit(f"the card was charged {charged}, not [42]")
