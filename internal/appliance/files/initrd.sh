#!/bin/busybox sh
# shellcheck shell=dash
# The first process: it mounts the disk, and hands over to the appliance's init.
/bin/busybox --install -s /bin
mount -t devtmpfs dev /dev
while read -r module; do insmod "/modules/$module"; done </modules/order
# SCSI disks are named in no fixed order, but only one has partitions.
until system=$(ls /dev/[sv]d?2 2>/dev/null); do sleep 0.1; done
mount -t ext4 -o noatime "$system" /root
mount --move /dev /root/dev
exec switch_root /root /etc/tilemark/init
