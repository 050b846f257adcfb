version: 1
upstreams:  # The shop is not here, since it has no address. mcp.json starts it through `chaostrace wrap`.
  model: {protocol: openai, url: "http://127.0.0.1:${PORT:-8000}/v1", env: OPENAI_BASE_URL}
rules:
  - {fault: tool_failure, target: get_price, call: 1, params: {operator: unavailable}}
expect:
  output_contains: 4 euros
