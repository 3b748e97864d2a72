#!/bin/sh
# Gives the guest's DHCP leases back, which each udhcpc does as it ends.
for file in /run/udhcpc-*.pid; do
	kill "$(cat "$file")" || continue
	while [ -e "$file" ]; do sleep 0.02; done
done
