"""A benchmark's counts and scores, for a terminal."""

from collections.abc import Sequence

from chaostrace.apps.scripted import MODEL_NAME as SCRIPTED_MODEL
from chaostrace.cli.terminal import console, table
from chaostrace.experiments.results import Results, Summary
from chaostrace.scoring.metrics import Score

_SETTING_COLUMNS = {"single": "single", "baseline": "base", "reference": "ref"}


def made_by(model: str) -> str:
    return "the scripted model (not a real LLM)" if model == SCRIPTED_MODEL else f"the model {model}"


def print_summary(summary: Summary) -> None:
    out = console()
    out.print(f"{summary.cases} cases from {made_by(summary.model)}, seed {summary.seed}, profile {summary.profile}")
    out.print(f"{len(summary.skipped)} skipped; {summary.rejected_attempts} attempts did not count")
    for skipped in summary.skipped:
        out.print(f"  skipped {skipped.app} {skipped.task} {skipped.fault}: {skipped.reason}")
    if summary.verdicts:
        counts = ", ".join(f"{count} {verdict.replace('_', ' ')}" for verdict, count in summary.verdicts.items())
        out.print(f"Under a fault: {counts}")


def print_diagnosed(summary: Summary, detectors: Sequence[str]) -> None:
    console().print(
        f"Diagnosed {summary.cases} cases from {made_by(summary.model)} with {', '.join(detectors)}. "
        "Next: chaostrace score"
    )


def print_results(results: Results) -> None:
    print_summary(results)
    if not results.scores:
        return
    out = console()
    overall = table("Detector", "Setting", right=("Type top-1", "Type top-3", "Location", "Joint", "False alarms"))
    for s in results.scores:
        rates = (s.type_top1, s.type_top3, s.location_top1, s.joint_top1, s.false_alarm_rate)
        overall.add_row(_name(s), s.setting, *map(_percent, rates))
    out.print("", overall, sep="\n")

    shown = [s for s in results.scores if s.detector not in ("random", "prior")]
    if shown and shown[0].per_fault:
        recall = table("Recall", right=tuple(f"{s.detector}\n{_SETTING_COLUMNS[s.setting]}" for s in shown))
        for fault in shown[0].per_fault:
            recall.add_row(fault, *(_percent(s.per_fault[fault]) for s in shown))
        out.print("", recall, sep="\n")

    out.print()
    for s in results.scores:
        if notes := _notes(s):
            out.print(f"{_name(s)}, {s.setting}: {'; '.join(notes)}")
    first = results.scores[0]
    out.print(f"False alarms are over {first.controls} controls; the rest are over {first.faulty_cases} faulty cases.")
    out.print("These traces are our own, so the scores are not comparable with the paper's.")


def hint_at_llm_detector() -> None:
    console(stderr=True).print(
        "The llm detector is off. Switch it on with --detector-model, such as openai/gpt-5-mini or ollama_chat/qwen3."
    )


def _name(score: Score) -> str:
    return f"{score.detector} ({score.variant})" if score.variant else score.detector


def _notes(score: Score) -> list[str]:
    counts = (
        (score.missing, "cases have no diagnosis and count as wrong"),
        (score.failed, "replies were unparseable or refused and count as wrong"),
        (score.shortened, "traces were shortened to fit the context"),
    )
    notes = [f"{count} {what}" for count, what in counts if count]
    if usage := score.usage:
        cost = "cost unknown" if usage.cost_usd is None else f"${usage.cost_usd:.4f}"
        tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
        notes.append(f"{usage.calls} calls ({usage.cached_calls} from the cache), {tokens}, {cost}")
    return notes


def _percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.0%}"
