version: 1
name: format-1
seed: 7
profile: quick
platform:
  kind: local
workload:
  kind: auction
  stack: embedded
load:
  find: users
  from: 100
  to: 100
timing:
  ramp: 1s
  warmup: 1s
  measure: 4s
  confirm: 5s
nodes:
  auction:
    cpus: 1
drivers:
  kind: local
  count: 1
repeat: 1
margin: 5%
hook_timeout: 600s
variants:
  - name: plain
  - name: metered
    set:
      power:
        idle: 3s
        meters:
          - kind: command
            command:
              - echo
              - 200
            every: 500ms
