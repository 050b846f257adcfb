version: 1
upstreams:
  model: {protocol: openai, url: "http://127.0.0.1:${PORT:-8000}/v1", env: OPENAI_BASE_URL}
rules:
  - {fault: stream_cut, call: 1, params: {after_chunks: 6}}
expect:
  output_contains: opened
