# Measures how web traffic grows with the number of servers, against the line rate.
#
# Each server has a client of its own. To cross a real link, put the two roles on different hosts.
# To start from this study:   tilemark init network-scale > my.yaml
version: 1
name: network-scale

workload:
  kind: micro
  tests: [web]
  # line_rate: 10Gbit          # that of the link that the servers share

scale:
  instances: [1, 2, 3, 4]      # those that the platform has no room for are left out

nodes:
  server: {memory: 512MiB}     # add host: NAME to each
  client: {memory: 512MiB}
