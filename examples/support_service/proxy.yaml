upstreams:
  orders: {protocol: a2a, url: "http://127.0.0.1:${ORDERS_PORT:-9201}", env: ORDERS_URL, agent: desk}
  returns: {protocol: a2a, url: "http://127.0.0.1:${RETURNS_PORT:-9202}", env: RETURNS_URL, agent: desk}
