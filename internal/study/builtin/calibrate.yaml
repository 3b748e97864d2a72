# Runs one thing against itself: how small a difference can this machine resolve, and in how many repeats?
#
# To calibrate for a study of your own, give that two variants that set nothing.
version: 1
name: calibrate

workload:
  kind: store
  direct: true
  think: 0s                    # back to back, so that throughput follows the machine's speed

load: {users: 8}
timing: {ramp: 1s, warmup: 2s, measure: 10s}

repeat: 6
variants:
  - name: a
  - name: a-again
