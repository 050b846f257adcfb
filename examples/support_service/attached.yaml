# The upstreams are those of the standing proxy.
rules:
  - {fault: message_drop, call: 1}  # The first delegation of each case.
accept: [tolerated, degraded]
