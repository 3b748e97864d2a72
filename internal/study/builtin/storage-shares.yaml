# Do shares protect one disk from its neighbour? Two workers overload one device, with equal shares and with 2:1.
#
# The device is a model, so the result is labelled simulated. For a real one, remove "delay",
# and set each threshold below the latency that it has under this load.
# To start from this study:   tilemark init storage-shares > my.yaml
version: 1
name: storage-shares

workload:
  kind: storage
  workers: 2
  outstanding: [2, 64]         # without contention, and with it
  filters: [{kind: shares, threshold: 20ms}, delay]

repeat: auto                   # until all is settled, or for 8 minutes a variant

variants:
  - name: equal
  - name: two-to-one
    set:
      workload.filters: [{kind: shares, threshold: 20ms, weights: {worker-1: 2, worker-2: 1}}, delay]
