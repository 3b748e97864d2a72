# Is a flash cache worth its price? Skewed I/O to a slow disk, without a cache and with one of a tenth of the data.
#
# The slow disk is a model, so the result is labelled simulated. For a real one, remove "delay", put
# the data on it with platform.datastores, and give each cache the flash: {kind: cache, on: /mnt/flash}.
# To start from this study:   tilemark init flash-cache > my.yaml
version: 1
name: flash-cache

workload:
  kind: storage
  profile: skewed
  read: 70%
  filters: [delay]             # 5 ms a request, 8 at once

repeat: auto                   # until all is settled, or for 8 minutes a variant

variants:
  - name: no-cache
  - name: write-through
    set: {workload.filters: [cache, delay]}
  - name: write-back
    set: {workload.filters: [{kind: cache, mode: write-back}, delay]}
