version: 1
upstreams:  # An A2A upstream's name is the agent's name in rules.
  writer: {protocol: a2a, url: "http://127.0.0.1:${PORT:-9100}", env: WRITER_URL, agent: editor}
rules:
  - {fault: message_drop, target: writer, call: 1}
# With no `expect`, the output must equal the golden run's.
