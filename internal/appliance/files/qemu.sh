# shellcheck shell=sh
# Under libvirt, the node is a tar archive in the CD drive, and its data has the rest of the disk.
prepare() {
	until [ -b /dev/sr0 ]; do sleep 0.1; done
	tar -xmf /dev/sr0 && mount_data /dev/vda3 && connect
}

report() { qemu-ga --daemonize --statedir /run --pidfile /run/qemu-ga.pid --path "$(ls /dev/vport*)"; }
