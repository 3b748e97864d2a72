# What do containers and virtual machines cost, against plain processes on the same machine?
#
# It uses the engine of DOCKER_HOST and the hypervisor of LIBVIRT_DEFAULT_URI. An optional variant
# that the machine cannot provide is left out, and the result says why.
# To start from this study:   tilemark init overhead > my.yaml
version: 1
name: overhead

workload:
  kind: micro
  tests: [cpu, memory, disk, network, web, redis]
# All tests take about two minutes for each repeat of each variant.
# Any workload will do:   tilemark run overhead --set workload=store --set load.users=30

repeat: auto                   # until all is settled, or for 8 minutes a variant

# Local nodes have CPUs of their own, so the others are pinned too. All then get the same CPUs,
# and a guest's disk and network work runs on its own.
variants:
  - name: native
  - name: docker-bridge
    optional: true
    set: {platform.kind: docker, platform.pin: true}
  - name: docker-host
    optional: true
    set: {platform.kind: docker, platform.pin: true, platform.network: host}
  - name: vm
    optional: true
    set: {platform.kind: libvirt, platform.pin: true}
  - name: docker-in-vm
    optional: true
    set: {platform.kind: docker, platform.inside: {kind: libvirt, pin: true}}
