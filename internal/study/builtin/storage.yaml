# Measures how many I/Os a datastore gives to several nodes at once, and at what latency, with fio.
#
# To start from this study:   tilemark init storage > my.yaml
version: 1
name: storage

workload:
  kind: storage
  # profile: datacenter        # or max-iops, throughput, database, skewed
  # profile_file: my.icf       # an Iometer or fio file, in place of a profile
  workers: 2                   # this, outstanding and block_size each take a list, to sweep
  outstanding: [1, 4, 16, 64, 256]
  limit: {p99: 10ms}           # the result is the most ops/s within it
  # file_size: 64GiB           # each worker's; make the total larger than any cache below the nodes
  # filters: [null]            # a chain of I/O filters before each worker's data

# platform: {kind: local, datastores: [/mnt/array]}
