# Measures how well a steady tenant is kept from an overloaded neighbour, without and with a CPU limit.
#
# To start from this study:   tilemark init tenants > my.yaml
version: 1
name: tenants

tenants:
  - name: steady
    workload: store
    load: {users: 30}
    nodes:
      store: {unlimited: true} # in virtual machines, give both as many "cpus" as the host has
  - name: neighbour
    overloaded: true           # it is meant to miss its limits, so they do not count
    workload: {kind: store, direct: true, think: 0s, size: 50MB}
    load: {users: 128}
    nodes:
      store: {unlimited: true}

timing: {measure: 10s}

variants:
  - name: no-limit
  - name: cpu-limit
    set: {tenants.1.nodes.store: {cpus: 0.25}}
