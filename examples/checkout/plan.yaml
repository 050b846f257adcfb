version: 1
upstreams:
  payments: {protocol: mcp, url: "http://127.0.0.1:${PORT:-9000}/mcp", env: PAYMENTS_URL}
setup: cp /dev/null ledger.jsonl  # Every run starts from an empty ledger.
deadline_seconds: 5  # The default is over 15 s, and a run that hangs takes all of it.
expect:
  command: python check_ledger.py
  invariant: test $(wc -l < ledger.jsonl) -le 1  # Even a checkout that ends in an error may not charge twice.
accept: [tolerated, failed_loudly]  # A checkout may stop with an error. It may not report a wrong payment as right.
