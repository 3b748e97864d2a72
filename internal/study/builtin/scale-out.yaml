# Finds the most auction users with 1, 2 and 3 application servers, against a straight line.
#
# The servers are kept small, so that they are what runs out, even on a small machine.
# To start from this study:   tilemark init scale-out > my.yaml
version: 1
name: scale-out

workload: {kind: auction, stack: full}
load: {find: users, from: 120}

nodes:
  auction-app: {cpus: 0.1}

repeat: 1
variants:
  - {name: 1-server, set: {nodes.auction-app.count: 1}}
  - {name: 2-servers, set: {nodes.auction-app.count: 2}}
  - {name: 3-servers, set: {nodes.auction-app.count: 3}}
