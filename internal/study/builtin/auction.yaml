# Finds how many auction users one CPU of this machine can carry.
#
# To start from this study:   tilemark init auction > my.yaml
# To check it, then run it:   tilemark plan my.yaml && tilemark run my.yaml
version: 1
name: auction

# "quick" gives a first look in minutes. "standard" takes longer steps, stores
# ten times the data and narrows the maximum to 1%: use it for a result to publish.
profile: quick

# The same seed gives the same data and the same users' choices.
seed: 1

platform:
  kind: local                  # each node is a process on this machine
  # datastores: [/mnt/fast]    # the folder, and so the disk, that holds the nodes' data

workload:
  kind: auction                # users browse, bid and follow live auctions
  stack: embedded              # the application and its database are this binary; or "full"

load:
  find: users                  # raise the load until a step misses its limits
  # from: 1000                 # where the search starts
  # to: 20000                  # where it gives up
  # For fixed loads, one step each, write this in place of "find":
  # users: [1000, 2000, 4000]

# With one CPU, even a large machine reaches a real maximum. To measure more
# of the machine, raise this or pass --set nodes.auction.cpus=4, and leave
# some CPUs for the driver, which makes the load.
# nodes:
#   auction: {cpus: 1}

# The profile sets the length of the steps. To depart from it:
# timing: {ramp: 2s, warmup: 3s, measure: 8s, confirm: 20s}
