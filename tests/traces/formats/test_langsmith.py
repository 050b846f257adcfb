import json
import random

import pytest
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda
from langchain_core.tools import tool
from langchain_core.tracers.run_collector import RunCollectorCallbackHandler
from langsmith._internal._serde import dumps_json

from traces.samples import read
from traces.test_reader_properties import check, with_an_odd_value

CALL = {"name": "weather", "args": {"city": "Oslo"}, "id": "c1", "type": "tool_call"}
FIELDS = ("id", "name", "run_type", "start_time", "end_time", "inputs", "outputs", "error", "extra", "parent_run_id")


@pytest.fixture(scope="module")
def nested():
    """What LangChain's own tracer records of a model call, a tool that answers, and one that fails."""

    @tool
    def weather(city: str) -> str:
        """The weather."""
        if city != "Oslo":
            raise ConnectionError("no route")
        return "rain"

    def agent(question):
        reply = GenericFakeChatModel(messages=iter([AIMessage("", tool_calls=[CALL])])).invoke(question)
        weather.invoke(reply.tool_calls[0])
        weather.invoke({"city": "Bern"})

    def exported(run):
        own = json.loads(dumps_json({key: getattr(run, key) for key in (*FIELDS, "trace_id")}))
        return own | {"child_runs": list(map(exported, run.child_runs))}

    collector = RunCollectorCallbackHandler()
    collector._schema_format = "original+chat"  # As the tracer that sends to LangSmith has it.
    with pytest.raises(ConnectionError):
        RunnableLambda(agent).invoke("Weather?", {"callbacks": [collector]})
    return exported(collector.traced_runs[0])


def test_runs_that_langchain_made(tmp_path, nested):
    root, model, answered, failed = read(tmp_path, nested)
    assert {span.parent_id for span in (model, answered, failed)} == {root.span_id}
    assert json.loads(model.input) == [{"role": "user", "content": "Weather?"}]
    assert json.loads(model.output)[0]["tool_calls"][0]["function"] == {
        "name": "weather",
        "arguments": '{"city": "Oslo"}',
    }
    assert (answered.kind, answered.component, answered.output, answered.is_error) == ("tool", "weather", "rain", False)
    assert (failed.error, failed.output) == ("ConnectionError('no route')", None)


def test_flat_runs_and_a_bulk_exports_strings_give_the_same_spans(tmp_path, nested):
    flat = [nested | {"child_runs": None}, *nested["child_runs"]]
    packed = [run | {key: json.dumps(run[key]) for key in ("inputs", "outputs", "extra")} for run in flat]
    assert read(tmp_path, {"runs": flat}) == read(tmp_path, packed) == read(tmp_path, nested)


def test_odd_values(tmp_path, nested):
    rng = random.Random(0)
    check(tmp_path, (with_an_odd_value(json.loads(json.dumps(nested)), rng) for _ in range(150)))
