# Finds how many mail users one CPU of this machine, and its disk, can carry.
#
# To start from this study:   tilemark init mail > my.yaml
# To check it, then run it:   tilemark plan my.yaml && tilemark run my.yaml
version: 1
name: mail

# "quick" gives a first look in minutes. "standard" takes longer steps, stores
# ten times the mail and narrows the maximum to 1%: use it for a result to publish.
profile: quick

# The same seed gives the same data and the same users' choices.
seed: 1

platform:
  kind: local                  # each node is a process on this machine
  # datastores: [/mnt/fast]    # the folder, and so the disk, that holds the nodes' data

workload:
  kind: mail                   # users send over SMTP, and read, move and delete over IMAP
  stack: embedded              # both servers and their store are this binary; or "full"

load:
  find: users                  # raise the load until a step misses its limits
  # from: 1000                 # where the search starts
  # to: 50000                  # where it gives up
  # For fixed loads, one step each, write this in place of "find":
  # users: [4000, 8000, 16000]

# A user does little, so one CPU can carry tens of thousands. Each holds a
# connection, and so a descriptor: see "ulimit -Hn". Every change is flushed
# before it is acknowledged, so the disk matters as well as the CPU.
# nodes:
#   mail: {cpus: 1}

# The profile sets the length of the steps. To depart from it:
# timing: {ramp: 2s, warmup: 3s, measure: 8s, confirm: 20s}
