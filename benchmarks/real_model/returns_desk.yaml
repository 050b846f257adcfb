upstreams:
  model: {protocol: openai, url: "${MODEL_URL:-http://127.0.0.1:18800/v1}"}
  shop: {protocol: mcp, url: "http://127.0.0.1:${SHOP_PORT:-18801}/mcp", env: SHOP_URL}
functions:
  "tracing:is_safe": guardrail
  "returns_desk:ask_policy": delegation
tools: {ask_policy: read}
writes: real  # The shop pays nothing.
deadline_seconds: 1800
clean_runs: 4
rules:
  - {fault: context_overflow, params: {characters: 200000}}
