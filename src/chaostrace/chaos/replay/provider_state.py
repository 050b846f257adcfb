"""Tells whether a request creates or reads state at the model's provider."""

import re
from typing import Literal

from chaostrace.chaos.protocols.message import json_object
from chaostrace.chaos.replay.cassette import Request, model_call

State = Literal["none", "chained", "shared"]
"""`chained` state is a stored response, which never changes. `shared` state can: a conversation, a thread or a file."""

_STATELESS_PATH = re.compile(
    r"(?:/|:)(?:completions|responses|embed(?:dings|Content)?|batchEmbedContents|count_?[tT]okens|input_tokens|rerank"
    r"|moderations|models(?:/[^/]+)?|audio/\w+|images/\w+|api/(?:tags|show|version|generate)"
    r"|invoke(?:-with-response-stream)?)/?$"
)
_SHARED_KEYS = ("conversation", "background", "container", "cachedContent")
_SHARED_REFERENCE = re.compile(r'(?<!\\)"(?:file_ids?|file_uri|fileUri|vector_store_ids)": ["\[]')
_CHAINED_KEYS = ("previous_response_id", "store")
_CHAINED_REFERENCE = '"type": "item_reference"'


def state_of(request: Request) -> State:
    """An endpoint that is not known to be stateless is taken to have state."""
    document = json_object(request.body)
    if not (_STATELESS_PATH.search(request.path.partition("?")[0]) or model_call(request)):
        return "shared"
    if any(map(document.get, _SHARED_KEYS)) or _SHARED_REFERENCE.search(request.body):
        return "shared"
    return "chained" if any(map(document.get, _CHAINED_KEYS)) or _CHAINED_REFERENCE in request.body else "none"
