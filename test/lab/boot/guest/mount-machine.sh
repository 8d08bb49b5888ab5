#!/bin/sh
# Gives a machine's new mount namespace its own /sys and resolver files. Usage: mount-machine.sh ROOT
set -eu
root=$1

# A new sysfs shows this machine's links but hides the cgroups, which kubelet reads.
mkdir "$root/cgroup"
mount --rbind /sys/fs/cgroup "$root/cgroup"
mount -t sysfs sysfs /sys
mount --move "$root/cgroup" /sys/fs/cgroup
rmdir "$root/cgroup"

mount --bind "$root/etc/hosts" /etc/hosts
mount --bind "$root/etc/resolv.conf" /etc/resolv.conf
