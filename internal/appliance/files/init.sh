#!/bin/sh
# A guest's init. It unpacks the tar archive in the CD drive to /node, and runs its script "start".
# That script's output goes to /node/log, and its status to /node/status, where QEMU's guest agent can read them.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root
mount() { busybox mount "$@"; }
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs run /run
mkdir -p /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs shm /dev/shm
cat /sys/bus/pci/devices/*/modalias /sys/bus/virtio/devices/*/modalias | sort -u | xargs modprobe -qab sr_mod

prepare() {
	until [ -b /dev/sr0 ]; do sleep 0.1; done
	tar -xmf /dev/sr0 || return
	# The third partition is the rest of the disk, which is new and so all zeroes.
	mke2fs -q -t ext4 -i 65536 -m 0 -E nodiscard,assume_storage_prezeroed=1 /dev/vda3 || return
	mount -o noatime /dev/vda3 /data && mkdir /data/node || return
	busybox ip link set lo up
	for card in /sys/class/net/eth*; do
		busybox udhcpc -n -t 30 -T 2 -i "${card##*/}" -s /etc/tilemark/dhcp >/dev/null 2>&1 && connected=yes
	done
	[ "${connected-}" ] || { echo "No DHCP server gave the guest an address." && return 1; }
	sync
}

cd /node || exit
prepare >log 2>&1 || echo 1 >status
qemu-ga --daemonize --statedir /run --pidfile /run/qemu-ga.pid --path "$(ls /dev/vport*)"
if [ ! -e status ]; then
	# shellcheck disable=SC3045 # dash has it
	ulimit -n 1048576
	sh start >>log 2>&1
	echo $? >status
fi
while true; do sleep 3600; done
