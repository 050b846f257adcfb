upstreams:
  model: {protocol: openai, url: "${MODEL_URL:-http://127.0.0.1:18800/v1}"}
functions:
  "tracing:is_safe": guardrail
  "on_call:ask_analyst": delegation
tools: {ask_analyst: read}
writes: real  # Nobody is paged.
deadline_seconds: 1800
clean_runs: 4
rules:
  - {fault: context_overflow, params: {characters: 200000}}
