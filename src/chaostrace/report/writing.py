"""Assembles the report's parts into one HTML file."""

import base64
import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from urllib.parse import urlencode

import jinja2
from markupsafe import Markup

from chaostrace.common.display import counted
from chaostrace.common.files import store_file, write_whole
from chaostrace.common.installation import release
from chaostrace.common.progress import Progress, no_progress
from chaostrace.detectors.diagnosis import NO_TOOL_CALL
from chaostrace.models.names import made_by
from chaostrace.report.benchmark_part import BenchmarkPart, merit, title_of
from chaostrace.report.detail import Detail
from chaostrace.report.mentions import pieces
from chaostrace.report.problems import titles_in
from chaostrace.report.stack_part import StackPart, stack_parts, standing_of
from chaostrace.report.traces_part import TracesPart
from chaostrace.report.waterfall import packed
from chaostrace.report.writes import MOST_WRITES, write_rows
from chaostrace.runner import descriptions
from chaostrace.runner.model import WORST_FIRST
from chaostrace.runner.output import exploration_text, text
from chaostrace.runner.output.writes import write_lines

WATERFALL_BYTES = 24_000_000
"""The size limit for all waterfalls together. Scores, lists and findings are never cut."""

_SCRIPTS = (
    "dom",
    "address",
    "diff",
    "payloads",
    "raw",
    "span",
    "spread",
    "waterfall",
    "answer",
    "case",
    "cases",
    "main",
)


@dataclass(frozen=True)
class Written:
    path: Path
    traces: int
    left_out: list[str]
    """The traces that are listed without a waterfall, because of the size limit."""


def write_report(
    out: Path,
    store: Path,
    *,
    benchmark: BenchmarkPart | None = None,
    stack: Sequence[StackPart] = (),
    traces: TracesPart | None = None,
    progress: Progress = no_progress,
) -> Written:
    sources: list[tuple[list[str], Iterator[Detail]]] = [(part.trace_ids(), part.details(store)) for part in stack]
    if benchmark:
        sources.append(([label.trace_id for label in benchmark.dataset.labels], benchmark.details()))
    if traces:
        sources.append(([each.summary.trace_id for each in traces.listed], traces.details()))
    wanted = [trace_id for ids, _ in sources for trace_id in ids]
    waterfalls = _as_many_as_fit([details for _, details in sources], len(wanted), progress)
    left_out = [trace_id for trace_id in wanted if trace_id not in waterfalls]

    files = resources.files(__package__).joinpath("page")
    script = "\n".join(files.joinpath(f"{name}.js").read_text("utf-8") for name in _SCRIPTS)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"title_of": title_of, "made_by": made_by, "cases": _cases_link, "verdicts": WORST_FIRST}
    environment.globals |= {"titles_in": titles_in, "no_tool_call": NO_TOOL_CALL, "merit": merit, "counted": counted}
    environment.globals |= {"span_address": _span_address, "standing_of": standing_of, "pieces": pieces}
    environment.globals |= {"write_rows": write_rows, "write_lines": write_lines, "most_writes": MOST_WRITES}
    environment.filters |= {"with_code": _with_code, "numbered": lambda items: enumerate(items, 1)}
    # The page takes its sentences from the terminal's modules, so that the two cannot disagree.
    environment.globals |= {"text": text, "exploration_text": exploration_text, "trial": descriptions.describe_trial}
    html = environment.get_template("page.html").render(
        benchmark=benchmark,
        stack=stack,
        traces=traces if traces and traces.listed else None,
        waterfalls=waterfalls,
        left_out=left_out,
        style=files.joinpath("style.css").read_text("utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        version=release(),
    )
    write_whole(store_file(store, *out.relative_to(store).parts) if _is_its_own(out, store) else out, html)
    return Written(out, len(wanted), left_out)


def _is_its_own(out: Path, store: Path) -> bool:
    """Whether the report goes where the store keeps one, as opposed to a place that the user chose."""
    return out == store / "report.html" or out.parent == store / "reports"


def _as_many_as_fit(sources: list[Iterator[Detail]], total: int, progress: Progress) -> dict[str, str]:
    """Take waterfalls from each source in turn up to the size limit, so that no source crowds out the others."""
    waterfalls: dict[str, str] = {}
    room = WATERFALL_BYTES
    while sources:
        source = sources.pop(0)
        if (detail := next(source, None)) is None:
            continue
        room -= len(blob := packed(detail))
        if room < 0:
            break
        waterfalls[detail.trace.trace_id] = blob
        sources.append(source)
        progress("Report", len(waterfalls), total)
    return waterfalls


def _cases_link(**filters: str) -> str:
    return f"#cases?{urlencode(filters)}"


def _span_address(trace_id: str, **place: str | int | None) -> str:
    query = urlencode({key: value for key, value in place.items() if value})
    return f"#case/{trace_id}{'?' * bool(query)}{query}"


def _with_code(sentence: str) -> Markup:
    """What stands between backticks is shown as code. All of it stays text."""
    parts = enumerate(re.split(r"`([^`]+)`", sentence))
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in parts)


def write_stack_report(store: Path, number: int) -> Written:
    """The report on one stored `run` or `explore`."""
    parts = stack_parts(store, number)
    return write_report(store / "reports" / f"{parts[0].stored.command}-{number}.html", store, stack=parts)
