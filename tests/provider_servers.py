"""Stand-ins for Gemini, Ollama and Bedrock, with the script of `stack_servers.Model`. They think before they speak."""

import json
import re
import struct
import uuid
import zlib
from dataclasses import dataclass, field

from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

from stack_servers import Model, _decide

AWS_KEYS = ("AKIDEXAMPLE", "dummy-secret-of-the-stand-in")
THOUGHT, SIGNATURE = "Let me think.", "c2lnbmVkIQ=="
TOKENS_READ = 321


@dataclass
class Providers(Model):
    """Speaks every model API."""

    origin: str = ""
    paths: list = field(default_factory=list)

    def app(self, origin):
        self.origin = origin
        app = super().app(origin)
        answers = {
            "/v1/embeddings": _embeddings,
            "/{version}/models/{model}:batchEmbedContents": _embeddings,
            "/api/embed": _embeddings,
            "/model/{model}/invoke": _embeddings,
            "/{version}/models/{model}:{method}": _gemini,
            "/api/{method}": _ollama,
            "/model/{model:path}/{method}": _bedrock,
        }
        app.router.routes[:0] = [Route(path, self._serving(each), methods=["POST"]) for path, each in answers.items()]
        return app

    def _serving(self, answer):
        async def serve(request):
            if request.url.path.startswith("/model/") and not await _is_signed(request):
                headers = {"x-amzn-ErrorType": "InvalidSignatureException"}
                return JSONResponse({"message": "The signature does not match."}, 403, headers)
            self.requests.append(await request.json())
            self.paths.append(request.url.path)
            return answer(await request.json(), request)

        return serve


async def _is_signed(request):
    """By botocore's own reckoning."""
    authorization = request.headers.get("Authorization", "")
    if authorization.startswith("Bearer "):
        return True
    names, signature = re.search(r"SignedHeaders=(.+), Signature=(.+)", authorization).groups()
    host, port = request.scope["server"]
    url = f"http://{host}:{port}{request.scope['raw_path'].decode()}?{request.url.query}"
    headers = {name: request.headers[name] for name in names.split(";")}
    asked = AWSRequest("POST", url, headers, await request.body())
    asked.context["timestamp"] = request.headers["X-Amz-Date"]
    auth = SigV4Auth(Credentials(*AWS_KEYS), "bedrock", "us-east-1")
    expected = auth.signature(auth.string_to_sign(asked, auth.canonical_request(asked)), asked)
    return signature == expected and headers["host"] == f"{host}:{port}"


def _script(count, said, result, has_tools):
    last = {"role": "user", "content": said} if result is None else {"role": "tool", "content": result}
    return _decide({"messages": [last] * count, "tools": [{"name": "get_price"}] if has_tools else []})


def _streamed(pieces, media_type):
    async def each():
        for piece in pieces:
            yield piece

    return StreamingResponse(each(), media_type=media_type)


def _embeddings(body, request):
    vector = [0.5, 0.25]
    if "requests" in body:
        return JSONResponse({"embeddings": [{"values": vector}]})
    if request.url.path.endswith("/embeddings"):
        return JSONResponse({"data": [{"index": 0, "embedding": vector}], "usage": {"prompt_tokens": 1}})
    return JSONResponse({"embedding": vector} if "inputText" in body else {"embeddings": [vector]})


def gemini_reply(words, call):
    parts = [{"text": THOUGHT, "thought": True}, *({"text": word} for word in words)]
    if call:
        parts.append({"functionCall": {"name": call[1], "args": json.loads(call[2])}, "thoughtSignature": SIGNATURE})
    usage = {"promptTokenCount": TOKENS_READ, "candidatesTokenCount": len(words) + 5, "thoughtsTokenCount": 4}

    def chunk(parts, **ending):
        candidate = {"content": {"role": "model", "parts": parts}, "index": 0, **ending}
        return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": "m", "responseId": "r1"}

    whole = chunk([parts[0], parts[-1] if call else {"text": "".join(words)}], finishReason="STOP")
    return whole, [*(chunk([part]) for part in parts[:-1]), chunk(parts[-1:], finishReason="STOP")]


def _gemini(body, request):
    firsts = (next((part for part in each["parts"] if "functionCall" in part), None) for each in body["contents"])
    if any(part and "thoughtSignature" not in part for part in firsts):
        error = {"code": 400, "message": "Function call is missing a thought_signature", "status": "INVALID_ARGUMENT"}
        return JSONResponse({"error": error}, 400)
    last = body["contents"][-1]["parts"][0]
    result = next(iter(last["functionResponse"]["response"].values())) if "functionResponse" in last else None
    whole, events = gemini_reply(*_script(len(body["contents"]), last.get("text"), result, body.get("tools")))
    if request.path_params["method"] == "generateContent":
        return JSONResponse(whole)
    if request.query_params.get("alt") != "sse":
        return JSONResponse(events)
    return _streamed((f"data: {json.dumps(event)}\r\n\r\n" for event in events), "text/event-stream")


def ollama_reply(words, call):
    def line(**said):
        return {"model": "m", "created_at": "2025-01-01T00:00:00Z", "message": {"role": "assistant", **said}}

    calls = {"tool_calls": [{"function": {"name": call[1], "arguments": json.loads(call[2])}}]} if call else {}
    ending = {"done": True, "done_reason": "stop", "prompt_eval_count": TOKENS_READ, "eval_count": len(words) + 5}
    pieces = [{"thinking": THOUGHT}, *({"content": word} for word in words), *filter(None, [calls])]
    lines = [line(**{"content": ""} | piece) | {"done": False} for piece in pieces]
    return line(content="".join(words), thinking=THOUGHT, **calls) | ending, [*lines, line(content="") | ending]


def _ollama(body, request):
    items = body.get("messages") or [{"role": "user", "content": body["prompt"]}]
    said = items[-1]["content"]
    whole, lines = ollama_reply(
        *_script(len(items), said, said if items[-1]["role"] == "tool" else None, body.get("tools"))
    )
    for each in (whole, *lines) if "prompt" in body else ():
        each["response"] = each.pop("message")["content"]
    if body.get("stream") is False:
        return JSONResponse(whole)
    return _streamed((f"{json.dumps(line)}\n" for line in lines), "application/x-ndjson")


def bedrock_reply(words, call):
    block, deltas, start = {"text": "".join(words)}, [{"text": word} for word in words], []
    if call:
        named = {"toolUseId": f"tooluse_{uuid.uuid4().hex[:22]}", "name": call[1]}
        block = {"toolUse": named | {"input": json.loads(call[2])}}
        deltas = [{"toolUse": {"input": piece}} for piece in (call[2][:5], call[2][5:])]
        start = [{"contentBlockStart": {"contentBlockIndex": 1, "start": {"toolUse": named}}}]
    usage = {"inputTokens": TOKENS_READ, "outputTokens": len(words) + 5, "totalTokens": 0}
    metadata, ending = {"usage": usage, "metrics": {"latencyMs": 7}}, {"stopReason": "tool_use" if call else "end_turn"}
    thinking = {"text": THOUGHT, "signature": SIGNATURE}
    content = [{"reasoningContent": {"reasoningText": thinking}}, block]
    return {"output": {"message": {"role": "assistant", "content": content}}} | ending | metadata, [
        {"messageStart": {"role": "assistant"}},
        *(
            {"contentBlockDelta": {"contentBlockIndex": 0, "delta": {"reasoningContent": {key: value}}}}
            for key, value in thinking.items()
        ),
        *start,
        *({"contentBlockDelta": {"contentBlockIndex": 1, "delta": delta}} for delta in deltas),
        {"contentBlockStop": {"contentBlockIndex": 1}},
        {"messageStop": ending},
        {"metadata": metadata},
    ]


def _bedrock(body, request):
    last = body["messages"][-1]["content"][0]
    result = next(iter(last["toolResult"]["content"][0].values())) if "toolResult" in last else None
    whole, events = bedrock_reply(*_script(len(body["messages"]), last.get("text"), result, body.get("toolConfig")))
    if request.path_params["method"] == "converse":
        return JSONResponse(whole)
    return _streamed(map(_frame, events), "application/vnd.amazon.eventstream")


def _frame(event):
    ((name, payload),) = event.items()
    fields = {":message-type": "event", ":content-type": "application/json", ":event-type": name}
    headers = "".join(f"{len(key):c}{key}\7\0{len(value):c}{value}" for key, value in fields.items()).encode()
    frame = b""
    body = headers + json.dumps(payload | {"p": "abcdefgh"}).encode()
    for part in (struct.pack(">II", len(body) + 16, len(headers)), body):
        frame += part + zlib.crc32(frame + part).to_bytes(4)
    return frame
