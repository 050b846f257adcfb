"""Groups of flags, each of which becomes one of the library's values. A bad flag is refused before any work starts.

A parameter whose default is a `Group` stands for that group's flags, and is given the value that they make.
"""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from chaostrace.cli import options as o
from chaostrace.errors import ChaostraceError
from chaostrace.models.names import SCRIPTED_MODEL

if TYPE_CHECKING:
    from chaostrace.bench.detect import Detection
    from chaostrace.bench.generate import Generation
    from chaostrace.bench.scope import Scope
    from chaostrace.detectors.language_model import LanguageModel
    from chaostrace.models.spending import Budget


@dataclass(frozen=True)
class Group:
    build: Callable[..., Any]


def group(build: Callable[..., Any]) -> Any:
    """`Any`, so that it can be the default of a parameter that has the built value's type."""
    return Group(build)


def with_groups(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command as Typer must see it, with a parameter for each flag."""

    @functools.wraps(command)
    def flat(**given: Any) -> Any:
        return _called(command, given)

    flags = _flags_of(command)
    flat.__signature__ = inspect.Signature(list(flags.values()))  # type: ignore[attr-defined]
    flat.__annotations__ = {name: each.annotation for name, each in flags.items()}
    return flat


def _flags_of(function: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    flags: dict[str, inspect.Parameter] = {}
    for name, each in inspect.signature(function).parameters.items():
        is_group = isinstance(each.default, Group)
        flags |= _flags_of(each.default.build) if is_group else {name: each.replace(kind=each.KEYWORD_ONLY)}
    return flags


def _called(function: Callable[..., Any], given: dict[str, Any]) -> Any:
    values = {
        name: _called(each.default.build, given) if isinstance(each.default, Group) else given[name]
        for name, each in inspect.signature(function).parameters.items()
    }
    return function(**values)


@group
def scope(
    apps: o.Apps = None,
    faults: o.Faults = None,
    inputs: o.Inputs = None,
    baseline_runs: o.BaselineRuns = None,
    seed: o.Seed = None,
    profile: o.Profile = None,
    model: o.Model = None,
    store: o.Store = o.DEFAULT_STORE,
) -> "Scope":
    from chaostrace.bench.scope import Scope

    for flag, values in (("--apps", apps), ("--faults", faults)):
        if values and not o.names(values):
            raise ChaostraceError(f"{flag} is empty. Name at least one, or leave it out for all")
    return Scope(store, tuple(o.names(apps)), tuple(o.names(faults)), inputs, baseline_runs, seed, profile, model)


@group
def generation(
    base_url: o.BaseUrl = None,
    context_tokens: o.ContextTokens = None,
    otlp_endpoint: o.OtlpEndpoint = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
) -> "Generation":
    from chaostrace.bench.generate import Generation

    return Generation(base_url, context_tokens, otlp_endpoint, workers, scheduler)


@group
def detector_model(
    detector_model: o.DetectorModel = None,
    detector_base_url: o.DetectorBaseUrl = None,
    detector_context: o.DetectorContext = None,
    store: o.Store = o.DEFAULT_STORE,
) -> "LanguageModel | None":
    from chaostrace.bench.endpoints import checked_url
    from chaostrace.detectors.language_model import LanguageModel

    if detector_model is None:
        if detector_base_url or detector_context:
            raise ChaostraceError("--detector-base-url and --detector-context need --detector-model")
        return None
    if detector_model.rpartition("/")[2] == SCRIPTED_MODEL:
        raise ChaostraceError("the scripted model cannot diagnose traces. Give a real model as --detector-model")
    base_url = checked_url("--detector-base-url", detector_base_url)
    return LanguageModel(detector_model, base_url, store, detector_context)


@group
def detection(
    detectors: o.Detectors = None,
    settings: o.Settings = None,
    repeats: o.Repeats = 1,
    detector_timeout: o.DetectorTimeout = None,
    model: "LanguageModel | None" = detector_model,
    detector_concurrency: o.DetectorConcurrency = None,
    view: o.View = "structured",
    resume: o.ResumeDetection = False,
) -> "Detection":
    from chaostrace.bench.detect import Detection

    return Detection(
        o.names(detectors),
        model,
        o.names(settings),
        view,
        repeats,
        detector_timeout,
        detector_concurrency,
        resume=resume,
    )


@group
def budget(max_cost: o.MaxCost = None, price: o.Price = None) -> "Budget":
    from chaostrace.models.spending import budget_from

    return budget_from(max_cost, price)
