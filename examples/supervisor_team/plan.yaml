version: 1
upstreams:  # The shop is not here, since it has no address. mcp.json starts it through `chaostrace wrap`.
  model: {protocol: openai, url: "${MODEL_URL:-http://127.0.0.1:18800/v1}", env: OPENAI_BASE_URL}
rules:
  - {fault: tool_failure, target: get_price, params: {operator: unavailable}}
expect:
  output_contains: 4 euros
accept: [tolerated, degraded]
deadline_seconds: 1200  # A model on a CPU is slow.
