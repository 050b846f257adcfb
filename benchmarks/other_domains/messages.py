"""Encode chat messages as span attributes.

A message has a role and content. A request for a tool adds "call" (id, name, args), and the tool's reply adds "id".
"""

import json


def genai_messages(messages: list[dict]) -> str:
    """The JSON value of gen_ai.input.messages or gen_ai.output.messages."""
    return json.dumps([{"role": message["role"], "parts": _parts(message)} for message in messages], ensure_ascii=False)


def _parts(message: dict) -> list[dict]:
    if message["role"] == "tool":
        return [{"type": "tool_call_response", "id": message["id"], "response": message["content"]}]
    parts = []
    if message["content"]:
        parts.append({"type": "text", "content": message["content"]})
    if call := message.get("call"):
        parts.append({"type": "tool_call", "id": call["id"], "name": call["name"], "arguments": call["args"]})
    return parts


def indexed_messages(messages: list[dict], prefix: str, call_keys: tuple[str, str, str]) -> dict:
    """One attribute per field. `prefix` has {} for the index; `call_keys` name a call's id, tool and arguments."""
    attributes = {}
    for index, message in enumerate(messages):
        fields = {"role": message["role"], "content": message["content"], "tool_call_id": message.get("id")}
        if call := message.get("call"):
            fields.update(zip(call_keys, (call["id"], call["name"], json.dumps(call["args"])), strict=True))
        attributes.update({prefix.format(index) + key: value for key, value in fields.items()})
    return attributes
