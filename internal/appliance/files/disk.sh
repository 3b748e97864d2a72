#!/bin/sh
# Makes a bootable disk of a system's tar archive, under fakeroot. Usage: disk.sh ARCHIVE DISK qcow2|ova
set -eu
# In sectors: syslinux's partition, the system's, and one for data. That reaches as far as
# a partition can, and Linux cuts it off at the end of each guest's own disk.
boot=2048 system=131072 data=$((system + 8388608)) end=4294967295
# A VM of vSphere has no serial port, and a second disk for its data.
console=ttyS0
[ "$3" = qcow2 ] || console=tty0

mkdir root
tar -xf "$1" -C root

mformat -C -i boot.img -T $((system - boot)) -h 64 -s 32 -H $boot ::
echo "DEFAULT /vmlinuz initrd=/initrd console=$console quiet net.ifnames=0 panic=1" >syslinux.cfg
mcopy -i boot.img root/boot/vmlinuz root/boot/initrd syslinux.cfg ::
syslinux --install boot.img
rm -r root/boot/*

bytes() { for byte; do printf '%b' "\\0$(printf %o $((byte & 255)))"; done; }
word() { bytes "$1" $(($1 >> 8)) $(($1 >> 16)) $(($1 >> 24)); }
partition() { bytes "$1" 254 255 255 "$2" 254 255 255 && word "$3" && word $(($4 - $3)); }
for code in /usr/lib/syslinux/mbr/mbr.bin /usr/share/syslinux/mbr.bin; do [ ! -e $code ] || break; done
{
	head -c 440 "$code"
	head -c 6 /dev/zero
	partition 128 14 $boot $system
	partition 0 131 $system $data
	if [ "$3" = qcow2 ]; then partition 0 131 $data $end; else head -c 16 /dev/zero; fi
	head -c 16 /dev/zero
	bytes 85 170
} >disk.raw
truncate -s $((data * 512)) disk.raw
dd if=boot.img of=disk.raw bs=1M seek=$((boot / 2048)) conv=notrunc,sparse status=none
mke2fs -q -F -t ext4 -d root -E offset=$((system * 512)),lazy_itable_init=0,nodiscard disk.raw $(((data - system) / 2))k
if [ "$3" = qcow2 ]; then
	qemu-img convert -f raw -O qcow2 disk.raw "$2"
else
	qemu-img convert -f raw -O vmdk -o subformat=streamOptimized,adapter_type=lsilogic disk.raw "$2"
fi
