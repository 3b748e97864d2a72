# What does a filter in the I/O path cost? The same I/O, straight to the file and through the filter that does nothing.
#
# To start from this study:   tilemark init filter-overhead > my.yaml
version: 1
name: filter-overhead

workload:
  kind: storage
  workers: [1, 2]
  outstanding: [1, 8, 64]

repeat: auto                   # until all is settled, or for 8 minutes a variant

variants:
  - name: none
  - name: "null"
    set: {workload.filters: [null]}
