# Finds how many users of a social events site one CPU of this machine can carry.
#
# To start from this study:   tilemark init social > my.yaml
# To check it, then run it:   tilemark plan my.yaml && tilemark run my.yaml
version: 1
name: social

# "quick" gives a first look in minutes. "standard" takes longer steps, stores
# ten times the events and narrows the maximum to 1%: use it for a result to publish.
profile: quick

# The same seed gives the same data and the same users' choices.
seed: 1

platform:
  kind: local                  # each node is a process on this machine
  # datastores: [/mnt/fast]    # the folder, and so the disk, that holds the nodes' data

workload:
  kind: social                 # users read pages, search tags and upload photographs
  stack: embedded              # the application and its database are this binary; or "full"

load:
  find: users                  # raise the load until a step misses its limits
  # from: 400                  # where the search starts
  # to: 20000                  # where it gives up
  # For fixed loads, one step each, write this in place of "find":
  # users: [400, 800, 1600]

# With one CPU, even a large machine reaches a real maximum. To measure more
# of the machine, raise this or pass --set nodes.social.cpus=4, and leave
# some CPUs for the driver, which makes the load.
# nodes:
#   social: {cpus: 1}

# The profile sets the length of the steps. To depart from it:
# timing: {ramp: 2s, warmup: 3s, measure: 8s, confirm: 20s}
