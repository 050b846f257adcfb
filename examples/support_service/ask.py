"""Asks the desk one question. An HTTP error is an exception, and so a loud failure."""

import json
import os
import sys
import urllib.request

request = urllib.request.Request(
    f"http://127.0.0.1:{os.environ.get('DESK_PORT', '9200')}/ask",
    json.dumps({"question": sys.argv[1]}).encode(),
    {"Content-Type": "application/json", "traceparent": os.environ.get("TRACEPARENT", "")},
)
with urllib.request.urlopen(request) as response:
    print(json.load(response)["answer"])
