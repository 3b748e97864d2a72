# Measures how a database's orders a minute grow with its CPUs.
#
# To start from this study:   tilemark init scale-up > my.yaml
version: 1
name: scale-up

workload:
  kind: store
  direct: true                 # drive the database, with no web tier
  think: 0s                    # each user orders again at once
  # size: 10GB                 # the same data at every size, in place of data in proportion to the users

load:
  users: 8                     # for each CPU, or each instance

scale:
  # One step at each size. Sizes that the platform has no room for are left out.
  cpus: [1, 2, 4, 8, 16, 32, 64, 128]
  # For several equal instances, each with its own node, write this in place of "cpus":
  # instances: [1, 2, 4, 8]
