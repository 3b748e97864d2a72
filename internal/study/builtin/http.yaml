# Drive your own HTTP service: 100 users against limits that you set.
# Point it at the service with --set workload.url=..., or edit a copy of this file.
version: 1
name: http

workload:
  kind: http
  url: http://127.0.0.1:8080
  cycle: 1s          # each user starts an operation every second; 0s is back to back. Or use think.
  timeout: 10s
  operations:        # drawn by weight. Use journey in its place to do them in order.
    - name: home
      path: /
      weight: 3
      limit: {p99: 250ms}
    # - name: order
    #   method: POST
    #   path: /orders
    #   headers: {Authorization: "Bearer ${SHOP_TOKEN}"}
    #   body: '{"item": 7}'
    #   expect: {status: 201, contains: order_id}
    #   limit: {p99: 1s}

# Or {rate: 500} operations a second, a list of either, or {find: rate} for the maximum.
load: {users: 100}
