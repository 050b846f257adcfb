"""Traces of a made-up hotel's agent, in which each prompt carries the conversation so far."""

import json

from detectors.library import build, step

FINISH = "gen_ai.response.finish_reasons"
ASKED = "Please cancel my booking HB-20418. I paid $180.00 for 2 nights."


def call(name, arguments, result="ok", **more):
    """A turn in which the model asks for one tool. `given` is what the next prompt says that it returned."""
    return {"name": name, "arguments": arguments, "result": result} | more


def chat_steps(*turns, asked=ASKED, tools=None):
    """A turn is a `call`, the text of an answer, or a user's message in a tuple."""
    history, run = [{"role": "user", "content": asked}], []
    offered = {"gen_ai.tool.definitions": json.dumps(tools)} if tools else {}
    for number, turn in enumerate(turns):
        if isinstance(turn, tuple):
            history.append({"role": "user", "content": turn[0]})
            continue
        reply = {"role": "assistant", "content": turn}
        if isinstance(turn, dict):
            function = {"name": turn["name"], "arguments": json.dumps(turn["arguments"])}
            reply = {"role": "assistant", "tool_calls": [{"id": f"call_{number}", "function": function}]}
        finish = {FINISH: ["tool_calls" if isinstance(turn, dict) else "stop"]}
        run.append(step("llm", "model", list(history), [reply], attributes=finish | offered))
        history.append(reply)
        if isinstance(turn, dict):
            result = None if "error" in turn else turn["result"]
            more = {key: turn[key] for key in ("error", "attributes") if key in turn}
            if turn.get("has_span", True):
                run.append(step("tool", turn["name"], turn["arguments"], result, **more))
            given = turn.get("given", turn.get("error", result))
            content = given if isinstance(given, str) else json.dumps(given)
            history.append({"role": "tool", "tool_call_id": f"call_{number}", "content": content})
    return run


def chat(*turns, **options):
    return build(chat_steps(*turns, **options))
