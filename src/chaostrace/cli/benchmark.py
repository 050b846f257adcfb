"""`bench`, and its steps one at a time."""

from chaostrace.cli import options as o
from chaostrace.cli.terminal import print_json, progress_display


def bench(
    apps: o.Apps = None,
    faults: o.Faults = None,
    inputs: o.Inputs = None,
    baseline_runs: o.BaselineRuns = None,
    seed: o.Seed = None,
    profile: o.Profile = None,
    model: o.Model = None,
    base_url: o.BaseUrl = None,
    context_tokens: o.ContextTokens = None,
    otlp_endpoint: o.OtlpEndpoint = None,
    workers: o.Workers = None,
    detectors: o.Detectors = None,
    settings: o.Settings = None,
    detector_model: o.DetectorModel = None,
    detector_base_url: o.DetectorBaseUrl = None,
    detector_context: o.DetectorContext = None,
    detector_concurrency: o.DetectorConcurrency = 4,
    view: o.View = "structured",
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> None:
    """Generate the benchmark's cases, diagnose them and print the scores.

    What the store already holds is kept, so repeating an interrupted command resumes it.
    """
    from chaostrace.cli import arguments, tables
    from chaostrace.detectors.catalogue import contenders
    from chaostrace.experiments.detect import detect
    from chaostrace.experiments.endpoints import endpoints_for
    from chaostrace.experiments.generate import generate
    from chaostrace.experiments.results import score_dataset

    selection = arguments.selection(apps, faults, inputs, baseline_runs)
    benchmark = arguments.new_benchmark(seed, profile, model)
    endpoints = endpoints_for(benchmark, base_url, otlp_endpoint)
    judge = arguments.detector_model(store, detector_model, detector_base_url, detector_context)
    chosen = contenders(o.names(detectors), judge, view, o.names(settings))
    if judge:
        judge.check()
    with progress_display() as progress:
        dataset = generate(
            store, benchmark, selection, endpoints, context_tokens=context_tokens, workers=workers, progress=progress
        )
        entrants = detect(store, dataset, chosen, concurrency=detector_concurrency, progress=progress)
    results = score_dataset(store, dataset, entrants)
    print_json(results) if as_json else tables.print_results(results)
    if judge is None:
        tables.hint_at_llm_detector()


def generate(
    apps: o.Apps = None,
    faults: o.Faults = None,
    inputs: o.Inputs = None,
    baseline_runs: o.BaselineRuns = None,
    seed: o.Seed = None,
    profile: o.Profile = None,
    model: o.Model = None,
    base_url: o.BaseUrl = None,
    context_tokens: o.ContextTokens = None,
    otlp_endpoint: o.OtlpEndpoint = None,
    workers: o.Workers = None,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> None:
    """Run the applications with and without faults, and store the traces and labels."""
    from chaostrace.cli import arguments, tables
    from chaostrace.experiments.endpoints import endpoints_for
    from chaostrace.experiments.generate import generate
    from chaostrace.experiments.results import summarise

    selection = arguments.selection(apps, faults, inputs, baseline_runs)
    benchmark = arguments.new_benchmark(seed, profile, model)
    endpoints = endpoints_for(benchmark, base_url, otlp_endpoint)
    with progress_display() as progress:
        dataset = generate(
            store, benchmark, selection, endpoints, context_tokens=context_tokens, workers=workers, progress=progress
        )
    summary = summarise(dataset)
    print_json(summary) if as_json else tables.print_summary(summary)


def detect(
    apps: o.Apps = None,
    faults: o.Faults = None,
    inputs: o.Inputs = None,
    baseline_runs: o.BaselineRuns = None,
    seed: o.Seed = None,
    profile: o.Profile = None,
    model: o.Model = None,
    detectors: o.Detectors = None,
    settings: o.Settings = None,
    detector_model: o.DetectorModel = None,
    detector_base_url: o.DetectorBaseUrl = None,
    detector_context: o.DetectorContext = None,
    detector_concurrency: o.DetectorConcurrency = 4,
    view: o.View = "structured",
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> None:
    """Diagnose the stored cases of the benchmark that was generated last, or of the one that the flags pick."""
    from chaostrace.cli import arguments, tables
    from chaostrace.detectors.catalogue import contenders
    from chaostrace.experiments.detect import detect
    from chaostrace.experiments.results import summarise

    judge = arguments.detector_model(store, detector_model, detector_base_url, detector_context)
    chosen = contenders(o.names(detectors), judge, view, o.names(settings))
    dataset = arguments.stored_dataset(
        store, arguments.selection(apps, faults, inputs, baseline_runs), seed, profile, model
    )
    with progress_display() as progress:
        entrants = detect(store, dataset, chosen, concurrency=detector_concurrency, progress=progress)
    if as_json:
        print_json(summarise(dataset).model_dump() | {"diagnosed": [entrant._asdict() for entrant in entrants]})
    else:
        tables.print_diagnosed(summarise(dataset), [contender.name for contender in chosen])


def score(
    apps: o.Apps = None,
    faults: o.Faults = None,
    inputs: o.Inputs = None,
    baseline_runs: o.BaselineRuns = None,
    seed: o.Seed = None,
    profile: o.Profile = None,
    model: o.Model = None,
    store: o.Store = o.DEFAULT_STORE,
    as_json: o.Json = False,
) -> None:
    """Score the stored diagnoses of the benchmark that was generated last, or of the one that the flags pick."""
    from chaostrace.cli import arguments, tables
    from chaostrace.experiments.results import score_dataset

    dataset = arguments.stored_dataset(
        store, arguments.selection(apps, faults, inputs, baseline_runs), seed, profile, model
    )
    results = score_dataset(store, dataset)
    print_json(results) if as_json else tables.print_results(results)
