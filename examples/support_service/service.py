"""A support desk that hands each question to one of two A2A agents. It knows nothing of chaostrace."""

import os
import re
import ssl
from typing import Annotated

import httpx2
import uvicorn
from a2a.client import ClientConfig, create_client
from a2a.helpers import get_stream_response_text, new_text_message
from a2a.types import Role, SendMessageRequest
from fastapi import Body, FastAPI, Header

app = FastAPI()
TLS = ssl.create_default_context()


async def delegate(url, question, traceparent):
    # Passing the header on is what lets runs go side by side. OpenTelemetry's instrumentation does the same.
    headers = {"traceparent": traceparent} if traceparent else {}
    async with httpx2.AsyncClient(headers=headers, timeout=30, verify=TLS) as http:
        client = await create_client(url, ClientConfig(httpx_client=http))
        request = SendMessageRequest(message=new_text_message(question, role=Role.ROLE_USER))
        return "".join([get_stream_response_text(event) async for event in client.send_message(request)])


@app.post("/ask")
async def ask(question: Annotated[str, Body(embed=True)], traceparent: Annotated[str | None, Header()] = None):
    if re.search(r"\d", question):
        for _ in range(2):
            if answer := await delegate(os.environ["ORDERS_URL"], question, traceparent):
                return {"answer": answer}
        return {"answer": "Sorry, I could not reach the order system."}
    if "return" in question:
        # The bug: an empty result is not checked here.
        return {"answer": f"Good news! {await delegate(os.environ['RETURNS_URL'], question, traceparent)}"}
    return {"answer": "Ask me about an order or a return."}


@app.get("/health")
def health():
    return "ok"


uvicorn.run(app, host="127.0.0.1", port=int(os.environ.get("DESK_PORT", "9200")), log_level="warning")
