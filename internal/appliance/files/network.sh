# shellcheck shell=sh
# Gives the guest its address. The hypervisor's script defines two functions for a static one:
#   offer        prints "ADDRESS/PREFIX GATEWAY NEIGHBOUR MAC,MAC...", with "-" for what there is none of
#   answer TEXT  tells the controller "took ADDRESS", or "occupied ADDRESS", upon which it offers another

connect() {
	busybox ip link set lo up
	if offer 2>/dev/null | grep -q .; then take_static_address; else ask_dhcp; fi
}

# The lease is short, so that a guest that is powered off does not hold its address for long.
ask_dhcp() {
	for card in /sys/class/net/eth*; do
		card=${card##*/}
		busybox udhcpc -n -R -t 30 -T 2 -O mtu -x lease:600 -i "$card" -p "/run/udhcpc-$card.pid" \
			-s /etc/tilemark/dhcp >/dev/null 2>&1 && connected=yes
	done
	[ "${connected-}" ] || { echo "No DHCP server gave the guest an address." && return 1; }
}

# load_card prints the card that load goes to: one that the study added, or else the last of those with these MACs.
load_card() {
	listed='' added=''
	for path in /sys/class/net/eth*; do
		case ,$1, in
		*,"$(cat "$path/address")",) listed=${path##*/} ;;
		*,"$(cat "$path/address")",*) ;;
		*) added=${path##*/} ;;
		esac
	done
	echo "${added:-$listed}"
}

# answers reports whether another machine answers for an address within so many seconds.
answers() { busybox arping -D -c "$2" -w "$2" -I "$card" "$1" | grep -q 'reply from\|request from'; }

# claim probes again once it has the address, since another guest may have probed for it at the same time.
claim() {
	! answers "${1%/*}" 2 || return 1
	busybox ip address add "$1" dev "$card" || return 2
	answers "${1%/*}" 1 || return 0
	busybox ip address del "$1" dev "$card"
	return 1
}

take_static_address() {
	# shellcheck disable=SC2046 # it is a list
	set -- $(offer)
	wanted=$1 gateway=$2 neighbour=$3 card=$(load_card "$4")
	busybox ip link set "$card" up || return
	# A switch that runs the spanning tree protocol drops all frames for its first 30 s, and a probe would find nobody.
	[ "$neighbour" = - ] || answers "$neighbour" 40
	until claim "$wanted"; do
		[ $? = 1 ] || return
		answer "occupied ${wanted%/*}"
		refused=$wanted
		while [ "${wanted:-$refused}" = "$refused" ]; do
			sleep 0.2
			wanted=$(offer | cut -d ' ' -f 1)
		done
	done
	[ "$gateway" = - ] || busybox ip route add default via "$gateway" dev "$card" || return
	# Others may remember an earlier guest's card for this address.
	busybox arping -U -q -c 2 -I "$card" "${wanted%/*}" &
	answer "took ${wanted%/*}"
}
