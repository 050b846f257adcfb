"""The command line."""

import argparse
from pathlib import Path

from . import __doc__ as description
from .airline import AIRLINE
from .claims import CLAIMS
from .dataset import write_dataset
from .devops import DEVOPS


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.other_domains",
        description=description,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--seed", type=int, required=True, metavar="S", help="the same seed gives the same files")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="where to write a folder per domain")
    options = parser.parse_args()
    for domain in (AIRLINE, DEVOPS, CLAIMS):
        write_dataset(domain, options.seed, options.out / domain.name)


if __name__ == "__main__":
    main()
