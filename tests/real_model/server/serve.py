"""Serve SmolLM2 on 127.0.0.1 behind OpenAI's chat completions API. GET /v1/models answers once it is ready."""

import argparse
import os
from pathlib import Path

import uvicorn

# Q4_0 reads twice as fast as Q8_0, but the small models have no accuracy to spare.
QUANTISATIONS = {"135M": "Q8_0", "360M": "Q8_0", "1.7B": "Q4_0"}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", required=True, choices=QUANTISATIONS)
    parser.add_argument("--port", required=True, type=int)
    parser.add_argument("--models", type=Path, default=Path(".models"), help="folder of converted models (.models)")
    parser.add_argument("--threads", type=int, default=_default_threads(), help="use fewer if other work needs cores")
    args = parser.parse_args()

    # By default OpenMP's threads spin while they wait, which is several times slower when cores are shared.
    # It reads this as llama.cpp is loaded, hence the late imports.
    os.environ.setdefault("GOMP_SPINCOUNT", "3000")
    from api import create_app
    from convert import ensure_gguf
    from engine import Engine

    name = f"SmolLM2-{args.size}-Instruct"
    engine = Engine(ensure_gguf(name, QUANTISATIONS[args.size], args.models), args.threads)
    uvicorn.run(create_app(engine, name), host="127.0.0.1", port=args.port, timeout_graceful_shutdown=1)


def _default_threads() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(cores, 8)  # Every step waits for its slowest thread, so leave a large machine some spare cores.


if __name__ == "__main__":
    main()
