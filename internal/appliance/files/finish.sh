#!/bin/sh
# Runs in the new system, once its packages are installed. Its argument is the format.
set -eu
files=/tmp/files

mkdir -p /etc/tilemark
dpkg-query -Wf '${Package} ${Version}\n' >/etc/tilemark/packages
# These are the building machine's.
echo tilemark >/etc/hostname
: >/etc/resolv.conf

case $1 in
qcow2)
	drivers='virtio_pci virtio_blk'
	cp $files/qemu.sh /etc/tilemark/hypervisor
	;;
ova)
	drivers='vmw_pvscsi sd_mod'
	cp $files/vsphere.sh /etc/tilemark/hypervisor
	install -m 755 $files/load.sh /etc/tilemark/load
	;;
esac

if [ "$1" != oci ]; then
	install -m 755 $files/init.sh /etc/tilemark/init
	install -m 755 $files/dhcp.sh /etc/tilemark/dhcp
	install -m 755 $files/release.sh /etc/tilemark/release
	cp $files/network.sh /etc/tilemark/network
	mkdir /node /data

	# The initrd has only what it takes to mount the disk.
	initrd=/tmp/initrd kernel=$(ls /lib/modules)
	mkdir -p $initrd/bin $initrd/dev $initrd/modules $initrd/root
	cp /bin/busybox $initrd/bin
	install -m 755 $files/initrd.sh $initrd/init
	# shellcheck disable=SC2086 # it is a list
	modprobe --set-version "$kernel" --show-depends -a $drivers ext4 |
		awk '$1 == "insmod" && !seen[$2]++ { print $2 }' | while read -r module; do
		cp "$module" $initrd/modules
		basename "$module" >>$initrd/modules/order
	done
	(cd $initrd && find . | busybox cpio -o -H newc) >/boot/initrd
	mv "/boot/vmlinuz-$kernel" /boot/vmlinuz
	rm -r $initrd
fi
rm -r $files
