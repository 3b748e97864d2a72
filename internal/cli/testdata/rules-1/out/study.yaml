version: 1
name: rules-1
seed: 3
profile: quick
platform:
  kind: local
workload:
  kind: social
  stack: embedded
load:
  users: 25
timing:
  ramp: 0s
  warmup: 1s
  measure: 12s
drivers:
  kind: local
  count: 1
