upstreams:
  orders: {protocol: a2a, url: "http://127.0.0.1:${ORDERS_PORT:-9201}", env: ORDERS_URL, agent: desk}
  returns: {protocol: a2a, url: "http://127.0.0.1:${RETURNS_PORT:-9202}", env: RETURNS_URL, agent: desk}
services:
  - {command: "python agents.py orders ${ORDERS_PORT:-9201}", ready: "tcp://127.0.0.1:${ORDERS_PORT:-9201}"}
  - {command: "python agents.py returns ${RETURNS_PORT:-9202}", ready: "tcp://127.0.0.1:${RETURNS_PORT:-9202}"}
  - {command: "python service.py", ready: "http://127.0.0.1:${DESK_PORT:-9200}/health"}
rules:
  - {fault: message_drop, call: 1}  # The first delegation of each case.
accept: [tolerated, degraded]
