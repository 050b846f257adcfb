"""A scripted model behind OpenAI's Chat Completions API. It decides only from the messages that it gets."""

import json
import os
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

ADVICE = "Refunds are free within 30 days, unless the box has been opened."
MOST_TOOL_CALLS = 3


def decide(messages, tools):
    """With tools, it calls the first on the question's last word, again after an error, and then quotes the result."""
    if not tools:
        return {"content": ADVICE}
    results = [message["content"] for message in messages if message["role"] == "tool"]
    if results and not results[-1].startswith("Error"):
        return {"content": f"The shop says: {results[-1]}"}
    if len(results) >= MOST_TOOL_CALLS:
        return {"content": "I could not find out."}
    question = next(message["content"] for message in messages if message["role"] == "user")
    tool = tools[0]["function"]
    arguments = dict.fromkeys(tool["parameters"]["required"], question.split()[-1].strip("?."))
    function = {"name": tool["name"], "arguments": json.dumps(arguments)}
    return {"tool_calls": [{"index": 0, "id": f"call_{len(results)}", "type": "function", "function": function}]}


def completion(kind, **choice):
    head = {"id": "chatcmpl-scripted", "object": kind, "created": 0, "model": "scripted"}
    return json.dumps(head | {"choices": [{"index": 0, "finish_reason": None, **choice}]})


def events(reply, finish_reason):
    first, *rest = reply.get("content", "").split(" ")
    for delta in [reply | {"role": "assistant", "content": first}, *({"content": f" {word}"} for word in rest)]:
        yield completion("chat.completion.chunk", delta=delta)
    yield completion("chat.completion.chunk", delta={}, finish_reason=finish_reason)
    yield "[DONE]"


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {"role": "assistant", **decide(request["messages"], request.get("tools"))}
        finish_reason = "tool_calls" if "tool_calls" in reply else "stop"
        if request.get("stream"):
            self.answer("text/event-stream", "".join(f"data: {event}\n\n" for event in events(reply, finish_reason)))
        else:
            self.answer("application/json", completion("chat.completion", message=reply, finish_reason=finish_reason))

    def answer(self, content_type, body):
        self.send_response(200)
        self.send_header("Content-Type", content_type)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_request(self, *_):
        """The terminal is for chaostrace's report."""


if __name__ == "__main__":
    ThreadingHTTPServer(("127.0.0.1", int(os.environ.get("PORT", "8000"))), Handler).serve_forever()
