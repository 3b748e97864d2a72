# Finds how many people can work on Linux desktops before it feels slow.
#
# On the local platform the applications come from PATH, and "tilemark doctor desktop" names their packages.
# To start from this study:   tilemark init desktop > my.yaml
version: 1
name: desktop

workload:
  kind: desktop
  # passes: 5                  # each user's measured passes in a step; a pass takes about a minute

load:
  find: users                  # each has a desktop of its own; or a fixed load, such as users: 10

# nodes:
#   desktop: {cpus: 2, memory: 4GiB}
