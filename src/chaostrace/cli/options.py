"""Flags that several commands share."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

DEFAULT_STORE = Path(".chaostrace")

Store = Annotated[Path, Option(metavar="DIR", help="Where traces, labels and diagnoses are kept.")]
Json = Annotated[bool, Option("--json", help="Print JSON alone on standard output.")]
Host = Annotated[str, Option(help="The address to listen on. There is no authentication.")]

Apps = Annotated[
    list[str] | None,
    Option(metavar="NAMES", help="Applications, separated by commas; your own as module:name. Default: ours."),
]
Faults = Annotated[
    list[str] | None,
    Option(
        metavar="NAMES",
        help="Faults, separated by commas; your own as module:Class. Default: the profile's. Controls always come too.",
    ),
]
Inputs = Annotated[int | None, Option(min=1, metavar="N", help="Tasks for each application. Generates 5 unless given.")]
BaselineRuns = Annotated[
    int | None,
    Option(min=0, metavar="N", help="Clean runs of other prompts for each application. Generates 40 unless given."),
]
Seed = Annotated[int | None, Option(metavar="S", help="Fixes the tasks, the faults and the scripted model.")]
Profile = Annotated[
    Literal["default", "paper", "hard", "wild"] | None,
    Option(
        help="paper: delays of 15 s. hard: mild faults, field faults, pairs of faults, decoys and lossy telemetry. "
        "wild: untidy runs, as in production."
    ),
]
Model = Annotated[str | None, Option(metavar="M", help="The model that drives the applications, or `scripted`.")]

BaseUrl = Annotated[
    str | None, Option(metavar="URL", help="The OpenAI-compatible endpoint of --model. The key is OPENAI_API_KEY.")
]
ContextTokens = Annotated[
    int | None,
    Option(min=1_000, max=2_500_000, metavar="N", help="The context of --model, to size overflows. Default: 128000."),
]
OtlpEndpoint = Annotated[str | None, Option(metavar="URL", help="Also send spans to this OTLP/HTTP backend.")]
Workers = Annotated[
    int | None,
    Option(
        "--workers",
        "--jobs",
        min=1,
        max=256,
        metavar="N",
        help="Runs at a time. Default: two for each core, up to 8; one of a program.",
    ),
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Make the runs on this Dask cluster.")]
DryRun = Annotated[bool, Option("--dry-run", help="Say how many runs and model calls this would make, and stop.")]
MaxCost = Annotated[
    float | None, Option(metavar="USD", help="Stop, with exit code 3, once this much is spent on models.")
]
Price = Annotated[
    str | None, Option(metavar="IN,OUT", help="Dollars for a million tokens, in place of the listed price.")
]

TABLES = (
    "overall",
    "recall",
    "intervals",
    "levels",
    "confusion",
    "misses",
    "severity",
    "verdict",
    "gain",
    "cost",
    "comparison",
    "survival",
)
Form = Annotated[Literal["text", "csv", "markdown", "latex"], Option("--format", help="How tables are printed.")]

Repeats = Annotated[int, Option(min=1, max=100, metavar="N", help="Diagnose each case N times, to measure flakiness.")]
DetectorTimeout = Annotated[
    float | None,
    Option(min=0.001, max=86_400, metavar="SECONDS", help="For each case, for your own detector. Default: 60."),
]
Detectors = Annotated[
    list[str] | None,
    Option(
        "--detector", metavar="NAMES", help="Detectors, separated by commas; your own as module:name. Default: ours."
    ),
]
Settings = Annotated[
    list[str] | None,
    Option("--setting", metavar="NAMES", help="What detectors may see: single, baseline, reference. Default: each."),
]
DetectorModel = Annotated[
    str | None, Option(metavar="M", help="Switches on LLM detection. A litellm name, such as openai/gpt-5-mini.")
]
DetectorBaseUrl = Annotated[str | None, Option(metavar="URL", help="The server of --detector-model.")]
DetectorContext = Annotated[
    int | None,
    Option(min=2_000, metavar="N", help="Tokens that --detector-model may read. Default: litellm's figure, or 32768."),
]
DetectorConcurrency = Annotated[
    int | None,
    Option(min=1, max=64, metavar="N", help="Cases at a time. Default: 4 for --detector-model, and 1 for your own."),
]
ResumeDetection = Annotated[
    bool, Option("--resume", help="Keep what your own detector had diagnosed when it was stopped. Leave it unchanged.")
]
View = Annotated[Literal["structured", "paper", "raw"], Option(help="How the llm detector is shown a trace.")]


def names(values: Sequence[str] | None) -> list[str]:
    """The names in a flag that may be repeated, or hold several separated by commas."""
    return [name.strip() for value in values or () for name in value.split(",") if name.strip()]


def store_flag(store: Path) -> str:
    """The `--store` flag to append to a suggested command, or nothing for the default store."""
    return f" --store {shlex.quote(str(store))}" * (store != DEFAULT_STORE)
