#!/bin/sh
# The guest's first process.
[ $$ -eq 1 ] || exit 1
export PATH=/bin:/usr/bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs devtmpfs /dev
mount -t tmpfs tmpfs /tmp
mkdir /dev/shm
mount -t tmpfs tmpfs /dev/shm
# What a boot on a busy host complains of is not ours.
dmesg -C
insmod /overlay.ko
insmod /ptmodel.ko
cd /checkout || exit 1

exec >/dev/ttyS1 2>&1
stty -F /dev/ttyS1 -opost
echo "guest: Linux $(cat /proc/sys/kernel/osrelease)"
# Not CPU 0, where the kernel fails to disable an event whose buffer has filled.
taskset -c 1 sh /command
status=$?
# Warnings, which a quiet boot hides.
dmesg | grep -A 30 'WARNING:\|BUG:\|Oops'
echo "guest: exit $status"
# Setting a mode waits until the port has sent everything; powering off does not.
stty -F /dev/ttyS1 opost
echo o >/proc/sysrq-trigger
sleep 60
