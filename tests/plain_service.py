"""Usage: plain_service.py PORT [forgetful]. Asks the billing API about its path, and passes trace context on."""

import os
import sys
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/die":
            print("out of tea", flush=True)
            os._exit(7)
        body = str(os.getpid()).encode()
        headers = {} if "forgetful" in sys.argv else {"traceparent": self.headers.get("traceparent", "")}
        try:
            if self.path != "/health":
                body = urllib.request.urlopen(
                    urllib.request.Request(os.environ["BILLING_URL"] + self.path, b"{}", headers)
                ).read()
        except OSError:
            self.send_error(500)
            return
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
