# shellcheck shell=sh
# Under libvirt, the node is a tar archive in the CD drive, and its data has the rest of the disk, unless it has one of its own.
prepare() {
	until [ -b /dev/sr0 ]; do sleep 0.1; done
	data=/dev/vda3
	for disk in /sys/block/vd*; do [ "$(cat "$disk/serial")" != tilemark-data ] || data=/dev/${disk##*/}; done
	tar -xmf /dev/sr0 && mount_data "$data" || return
	# A static address is agreed on through the guest agent.
	[ ! -e offer ] || report
	connect
}

offer() { cat offer; }
answer() { echo "$1" >answer; }

report() {
	[ -e /run/qemu-ga.pid ] || qemu-ga --daemonize --statedir /run --pidfile /run/qemu-ga.pid --path "$(ls /dev/vport*)"
}
