# Raises the auction's load beyond one application server, and has more join by a CPU rule.
#
# The servers are kept small, so that they are what runs out, even on a small machine.
# To start from this study:   tilemark init elastic > my.yaml
version: 1
name: elastic

workload: {kind: auction, stack: full}

load:
  path:
    - {users: 90, for: 20s}
    - {users: 1200, for: 100s}
    - {users: 90, for: 40s}

nodes:
  auction-app: {count: 1, cpus: 0.1}

elastic:
  cpu: {above: 80%, below: 50%, every: 5s, max_count: 5}
  # Or, in its place:
  # schedule: [{at: 40s, count: 4}, {at: 120s, count: 1}]
