#!/bin/sh
# udhcpc runs this with a lease in its environment.
# shellcheck disable=SC2154
case $1 in
deconfig) busybox ip link set "$interface" up ;;
bound)
	[ -z "${mtu-}" ] || busybox ip link set "$interface" mtu "$mtu"
	busybox ip address add "$ip/$mask" dev "$interface"
	[ -z "${router-}" ] || busybox ip route add default via "${router%% *}" dev "$interface"
	;;
esac
