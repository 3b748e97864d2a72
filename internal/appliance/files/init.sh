#!/bin/sh
# A guest's init. It fills /node in its hypervisor's way, and runs the script "start" there.
# That script's output goes to /node/log, and its status to /node/status.
export PATH=/usr/sbin:/usr/bin:/sbin:/bin HOME=/root
mount() { busybox mount "$@"; }
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t cgroup2 cgroup /sys/fs/cgroup
mount -t tmpfs run /run
mkdir -p /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
mount -t tmpfs shm /dev/shm
cat /sys/bus/pci/devices/*/modalias /sys/bus/virtio/devices/*/modalias 2>/dev/null | sort -u | xargs modprobe -qab sr_mod

# mount_data takes a device that is new, and so all zeroes.
mount_data() {
	mke2fs -q -t ext4 -i 65536 -m 0 -E nodiscard,assume_storage_prezeroed=1 "$1" && mount -o noatime "$1" /data && mkdir /data/node
}

# This defines connect.
# shellcheck source=/dev/null
. /etc/tilemark/network

# This defines prepare, and report, which from then on lets the controller read the log and the status.
# shellcheck source=/dev/null
. /etc/tilemark/hypervisor

cd /node || exit
{ prepare && sync; } >log 2>&1 || echo 1 >status
report
if [ ! -e status ]; then
	# shellcheck disable=SC3045 # dash has it
	ulimit -n 1048576
	sh start >>log 2>&1
	echo $? >status
fi
while true; do sleep 3600; done
