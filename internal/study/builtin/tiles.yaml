# Finds how many tiles of mixed work this machine can carry, and scores it.
#
# A tile is an auction site, a shop, a social site, a mail server and an idle
# node. Tiles are added until one of their workloads misses its limits.
#
# To start from this study:   tilemark init tiles > my.yaml
version: 1
name: tiles

# "quick" gives a first look in minutes. "standard" takes longer steps and
# stores ten times the history: use it for a result to publish.
profile: quick

platform:
  kind: local                  # each node is a process on this machine; or docker, ssh or libvirt
  # datastores: [/mnt/fast]    # the folder, and so the disk, that holds the nodes' data

workload:
  kind: tile
  stack: embedded              # the applications and their databases are this binary
  # "medium" and "large" tiles have 4 and 16 times the users, data, CPUs and
  # memory. Scores compare only at the same size.
  size: small

load:
  find: tiles                  # in steps of 0.2 tile
  # from: 4                    # where the search starts
  # to: 40                     # where it gives up
  # For fixed loads, one step each, write this in place of "find":
  # tiles: [1, 2, 2.4]
