# Measures a node's processor, memory, disk and network with hpcc, fio, iperf3 and redis-benchmark.
#
# On the local platform the tools come from PATH, and "tilemark doctor micro" names their packages.
# To start from this study:   tilemark init micro > my.yaml
version: 1
name: micro

workload:
  kind: micro
  tests: [cpu, memory, disk, network, web, redis]
  # file_size: 64GiB           # for the disk test; make it larger than any cache below the node
  # line_rate: 10Gbit          # to give bandwidths as a share of the link's

# nodes:
#   server: {cpus: 4, memory: 8GiB}   # what is measured
#   client: {cpus: 4}                 # the other end of the network, web and redis tests

# repeat: 6                    # for a result to compare with another
