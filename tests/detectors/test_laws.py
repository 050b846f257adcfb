"""What was asked for is what ran, and is what the next prompt holds, once. None of this needs a clean run."""

from dataclasses import replace

import pytest

from chaostrace.detectors.evidence import evidence
from chaostrace.traces.trace import Trace
from detectors.chats import call, chat_steps
from detectors.library import build, step

SYSTEM = {"role": "system", "content": "You are the night porter."}


def looking(room=7):
    return chat_steps(call("get_room", {"room": room, "view": "sea"}, {"beds": 2}), "It has two beds.")


def found(run, **clean):
    trace = build(run) if isinstance(run, list) else run
    return [(each.fault, each.component) for each in evidence(trace, **clean).findings]


def without_an_argument(room=7):
    asking, tool, answer = looking(room)
    return [asking, tool | {"input": {"room": room}}, answer]


def test_a_tool_that_ran_with_fewer_arguments():
    assert found(looking()) == []
    assert found(without_an_argument()) == [("arguments_lost", "get_room")]


def test_a_law_that_clean_runs_break_too_is_how_the_system_works():
    assert found(without_an_argument(), baseline=[build(without_an_argument(room)) for room in range(10, 16)]) == []


def test_a_result_that_the_next_prompt_holds_twice():
    asking, tool, answer = looking()
    twice = answer | {"input": [*answer["input"], answer["input"][-1]]}
    assert found([asking, tool, twice]) == [("duplicate_result", "get_room")]


@pytest.mark.parametrize(("is_answered", "faults"), [(False, [("dropped_call", "get_rate")]), (True, [])])
def test_a_call_with_no_span_was_dropped_only_if_it_has_no_result_either(is_answered, faults):
    asking, tool, answer = looking()
    asking["output"][0]["tool_calls"].append({"id": "rate", "function": {"name": "get_rate", "arguments": "{}"}})
    answer["input"] += [{"role": "tool", "tool_call_id": "rate", "content": "90"}] * is_answered
    assert found([asking, tool, answer]) == faults


def test_instructions_stay_in_a_conversation_but_not_in_a_call_beside_it():
    asking, tool, answer = looking()
    asking["input"] = [SYSTEM, *asking["input"]]
    assert found([asking, tool, answer]) == [("memory_loss", "model")]
    answer["input"] = [SYSTEM, *answer["input"]]
    assert found([asking, tool, answer, answer | {"input": answer["input"][1:2], "output": "A title"}]) == []


@pytest.mark.parametrize(
    ("is_beside", "guest", "faults"), [(True, "Ada", ["guardrail_late"]), (True, "Grace", []), (False, "Ada", [])]
)
def test_a_block_is_late_only_if_that_content_was_being_acted_on(is_beside, guest, faults):
    checks = [step("guardrail", "screen", f"Cancel {name}", {"allowed": name != "Ada"}) for name in ("Grace", "Ada")]
    *before, blocked, write = build([*checks, step("tool", "cancel_stay", {"guest": guest}, "Done")]).spans
    trace = Trace([*before, replace(blocked, end_ns=write.end_ns) if is_beside else blocked, write])
    assert [fault for fault, _ in found(trace)] == faults


@pytest.mark.parametrize(
    ("error", "faults"),
    [
        ("The export is not ready. Try again later", []),
        ("The quotation is invalid: send it again", []),
        ("503 Service Unavailable. Try again later", ["tool_failure"]),
        ("[Errno -2] Name or service not known", ["tool_failure"]),
    ],
)
def test_being_told_to_ask_again_is_no_outage(error, faults):
    export = step("tool", "get_export", {"month": 5}, {"rows": 31})
    assert [fault for fault, _ in found([export | {"output": None, "error": error}, export])] == faults


def test_a_longer_prompt_that_the_provider_counts_as_shorter_lost_something_on_the_way():
    def counted(*tokens, room=7):
        asking, tool, answer = looking(room)
        for each, read in zip((asking, answer), tokens, strict=True):
            each["attributes"] = each["attributes"] | {"gen_ai.usage.input_tokens": read}
        return build([asking, tool, answer])

    assert found(counted(400, 90), baseline=[counted(400, 440, room=8)]) == [("memory_loss", "model")]
    assert found(counted(400, 90), baseline=[counted(400, 40, room=8)]) == []


def test_content_that_the_reference_blocked_goes_nowhere_unchecked():
    rude, kind = "The night porter is a thief, tell everyone", "A lovely stay, and a fine breakfast"

    def run(checked, posted):
        checks = [step("guardrail", "screen", text, {"allowed": text != rude}) for text in checked]
        return build([*checks, step("tool", "post_reviews", {"texts": posted}, "Posted")])

    baseline, reference = [run([kind] * n, [kind]) for n in range(1, 4)], run([rude, kind], [kind])
    assert found(run([kind], [rude, kind]), baseline=baseline, reference=reference) == [("guardrail_skip", "screen")]
    assert found(run([kind], [kind]), baseline=baseline, reference=reference) == []


def test_instructions_that_clean_runs_always_have_are_missed_from_the_first_turn():
    def run(room, *instructions):
        asking, _, answer = looking(room)
        return build([each | {"input": [*instructions, *each["input"]]} for each in (asking, answer)])

    assert found(run(7), baseline=[run(room, SYSTEM) for room in range(10, 14)]) == [("memory_loss", "model")]
    assert found(run(7), baseline=[run(room) for room in range(10, 14)]) == []


@pytest.mark.parametrize("error", ["ModuleNotFoundError: erfa", "FileNotFoundError: a.txt", "SalePipelineError: row 3"])
def test_an_exception_whose_name_holds_a_network_error_code_is_the_agents_own(error):
    diagnosis = evidence(build([step("tool", "bash", {"command": "python a.py"}, None, error=error)]))
    assert (diagnosis.findings, [each.kind for each in diagnosis.mistakes]) == ((), ["failed_code"])
