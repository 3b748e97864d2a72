# Finds the auction's maximum, and then measures power from 100% of it down to idle.
#
# To start from this study:   tilemark init power-curve > my.yaml
version: 1
name: power-curve

workload: {kind: auction}

load:
  find: users
  curve: [100%, 90%, 80%, 70%, 60%, 50%, 40%, 30%, 20%, 10%]

# To load the whole machine, give the node its CPUs, and put the drivers on another.
# nodes: {auction: {cpus: 16}}

power:
  meters:
    - {kind: rapl}             # the processors alone; it needs root
    # - {kind: redfish, url: "https://bmc.example", user: monitor, password: "${BMC_PASSWORD}"}

# To compare power policies, all at the first one's loads:
# repeat: 3
# variants:
#   - {name: performance, set: {platform.tuning: {governor: performance}}}
#   - {name: powersave, set: {platform.tuning: {governor: powersave}}}
#   - {name: no-turbo, set: {platform.tuning: {governor: performance, turbo: false}}}
