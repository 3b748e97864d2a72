# Destroys one of the auction's application servers under load: how long until limits are met again, and what is lost?
#
# To start from this study:   tilemark init failover > my.yaml
version: 1
name: failover

workload: {kind: auction, stack: full}
load: {users: 300}
timing: {measure: 60s}

nodes:
  auction-app: {count: 2}
  # auction-balancer: {count: 2}       # on docker, two share an address

failover:
  node: auction-app-1          # any node that has another of its role
  at: 15s                      # after the start of the window
