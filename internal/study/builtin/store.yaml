# Finds how many users of an online shop one CPU of this machine can carry.
#
# To start from this study:   tilemark init store > my.yaml
# To check it, then run it:   tilemark plan my.yaml && tilemark run my.yaml
version: 1
name: store

# "quick" gives a first look in minutes. "standard" takes longer steps, stores
# ten times the history and narrows the maximum to 1%: use it for a result to publish.
profile: quick

# The same seed gives the same data and the same users' choices.
seed: 1

platform:
  kind: local                  # each node is a process on this machine
  # datastores: [/mnt/fast]    # the folder, and so the disk, that holds the nodes' data

workload:
  kind: store                  # users log in, search, read reviews and buy
  stack: embedded              # the application and its database are this binary; or "full"
  # think: 500ms               # the mean pause after an order; 0s for none
  # direct: true               # drive the database itself: no web tier, and no bursts
  # size: 10GB                 # this much data at any load, and not a share for each user

load:
  find: users                  # raise the load until orders take over 500 ms at p95
  # from: 30                   # where the search starts
  # to: 2000                   # where it gives up
  # For fixed loads, one step each, write this in place of "find":
  # users: [30, 60, 120]

# With one CPU, even a large machine reaches a real maximum. To measure more
# of the machine, raise this or pass --set nodes.store.cpus=4, and leave
# some CPUs for the driver, which makes the load.
# nodes:
#   store: {cpus: 1}

# The profile sets the length of the steps. To depart from it:
# timing: {ramp: 2s, warmup: 3s, measure: 8s, confirm: 20s}
