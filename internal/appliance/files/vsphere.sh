# shellcheck shell=sh
# Under vSphere, guestinfo holds the node's sealed identity and the digest of its archive, which the controller then sends to the loader.
get() { vmware-rpctool "info-get guestinfo.tilemark.$1"; }
put() { vmware-rpctool "info-set guestinfo.tilemark.$1 $2" >/dev/null; }
offer() { get offer; }
answer() { put answer "$1"; }

# data_disk prints the one without partitions.
data_disk() {
	for _ in $(seq 300); do
		for disk in /dev/sd?; do
			[ ! -b "$disk" ] || [ -b "${disk}1" ] || { echo "$disk" && return; }
		done
		sleep 0.1
	done
	echo "The guest has no disk for its data." >&2
	return 1
}

prepare() {
	modprobe -qab vmw_balloon vmw_vsock_vmci_transport
	if ! get identity >/run/sealed || ! get seed >/run/seed || ! grep -q . /run/sealed; then
		echo "The guest has no identity. It has been restarted, or was not made by tilemark."
		return 1
	fi
	disk=$(data_disk) && mount_data "$disk" && connect || return
	# It tells vCenter the addresses as it starts, and after that only every 30 s.
	vmtoolsd --background /run/vmtoolsd.pid
	until [ -e identity ]; do busybox nc -l -p 6999 -e /etc/tilemark/load || sleep 0.1; done
}

publish() {
	told=0
	while true; do
		status=$(cat status 2>/dev/null) size=$(stat -c %s log)
		[ "$size" = "$told" ] || { put log "$(tail -c 24000 log | base64 -w 0)" && told=$size; }
		[ -z "$status" ] || { put status "$status" && return; }
		sleep 2
	done
}

report() { publish >/dev/null 2>&1 & }
