"""Benchmarks of agents on real frameworks, with a scripted model. Each label is tied to a span of their own."""

import json
import re
import sys

import pytest

from chaostrace.bench.scope import Scope
from chaostrace.chaos.plan_file import Service
from chaostrace.cli import main
from chaostrace.runner.sandbox.services import start_services
from chaostrace.store.sources import each_trace
from frameworks.environments import HERE, installed, needs_frameworks, offline
from runner.tool_loop import model_following
from support import free_ports, http_server

pytestmark = needs_frameworks

FOLDER = HERE.parents[1] / "benchmarks/real_model"
KINDS = {"tool_failure": "tool", "a2a_latency": "tool", "infinite_loop": "tool", "guardrail_bypass": "guardrail"}
STEPS = {
    "Order": [
        ("get_order", {"order": "B204"}),
        ("ask_policy", {"problem": "broken"}),
        ("refund_order", {"order": "B204", "euros": 42}),
    ],
    "Alert": [
        ("get_alert", {"alert": 4471}),
        ("ask_analyst", {"service": "login"}),
        ("page_team", {"team": "identity", "cause": "disk"}),
    ],
}


def staff(question, results):
    steps = STEPS.get(question.split()[0], [])
    done = len({re.sub(r"\d", "", str(each)) for each in results})
    return steps[done] if done < len(steps) else "It is done."


@pytest.fixture(scope="module")
def shop_port():
    (port,) = free_ports(1)
    service = Service(command=f"{sys.executable} {FOLDER / 'shop.py'} {port}", ready=f"tcp://127.0.0.1:{port}")
    with start_services([service], {}, str):
        yield str(port)


@pytest.mark.parametrize(("framework", "app"), [("openai_agents", "returns_desk"), ("pydantic_ai", "on_call")])
def test_labels_point_into_the_frameworks_own_spans(framework, app, shop_port, tmp_path, capsys, monkeypatch):
    python, _ = installed(framework)
    with offline(tmp_path), model_following(staff) as upstreams:
        own = {"MODEL": "scripted", "MODEL_URL": upstreams["model"]["url"], "SHOP_PORT": shop_port}
        for name, value in (own | {"OPENAI_AGENTS_DISABLE_TRACING": "0"}).items():
            monkeypatch.setenv(name, value)
        monkeypatch.chdir(FOLDER)
        flags = ["--plan", f"{app}.yaml", "--cases", f"{app}.cases.yaml", "--inputs", "1", "--faults", ",".join(KINDS)]
        code = main(["generate", *flags, "--store", str(tmp_path / "store"), "--json", "--", python, f"{app}.py"])
        monkeypatch.undo()
    printed = capsys.readouterr()
    assert (code, "own spans" in printed.err) == (0, True), printed.err
    assert json.loads(printed.out)["skipped"] == []
    labels = [label for label in Scope(tmp_path / "store").stored_dataset().labels if label.faults]
    traces = list(each_trace(tmp_path / "store", [label.trace_id for label in labels]))
    hit = {each.faults[0].fault: trace.get(each.faults[0].span_id) for each, trace in zip(labels, traces, strict=True)}
    assert {fault: span.kind for fault, span in hit.items()} == KINDS
    assert hit["a2a_latency"].component.startswith("ask_")
    assert hit["guardrail_bypass"].output == "pass"
    assert not re.search(r"calls\.py|hooks\.py|/benchmarks/", repr([trace.spans for trace in traces]))


def clerk(question, results):
    if not results:
        return "get_price", {"item": question.split()[-1]}
    return f"We have {results[-1]}" if "euros" in results[-1] else "Sorry, I could not find out."


def test_a_program_in_another_language_gives_labels_in_its_own_spans(cli, tmp_path):
    command, faults = installed("vercel_ai", "traced"), {"tool_failure", "tool_latency", "output_corruption"}
    shop = http_server(lambda path, headers, body: (200, json.loads(body) | {"euros": 42}))
    with offline(tmp_path), model_following(clerk) as upstreams, shop as url:
        plan = {"upstreams": upstreams | {"shop": {"protocol": "http", "url": url, "env": "SHOP_URL"}}}
        (tmp_path / "plan.json").write_text(json.dumps(plan | {"tools": {"POST /prices/search": "read"}}))
        (tmp_path / "cases.json").write_text(json.dumps(["The price of tea"]))
        flags = ["--plan", "plan.json", "--cases", "cases.json", "--faults", ",".join(faults)]
        finished = cli("generate", *flags, "--store", "store", "--json", "--", *command, "{input}")
    assert (finished.code, "own spans" in finished.err) == (0, True), finished.err
    assert finished.json["skipped"] == []
    labels = [label for label in Scope(tmp_path / "store").stored_dataset().labels if label.faults]
    traces = each_trace(tmp_path / "store", [label.trace_id for label in labels])
    hit = {each.faults[0].fault: trace.get(each.faults[0].span_id) for each, trace in zip(labels, traces, strict=True)}
    assert {fault: (span.kind, span.component) for fault, span in hit.items()} == dict.fromkeys(
        faults, ("tool", "get_price")
    )
    assert hit["tool_failure"].is_error
