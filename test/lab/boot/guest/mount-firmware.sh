#!/bin/sh
# Shows a folder as /sys/class/dmi in this mount namespace. Usage: mount-firmware.sh FOLDER
set -eu

# sysfs takes no new folder, so the tables go into a copy of /sys/class, which is nearly all symlinks.
copy=$(mktemp -d /run/sys-class-XXXXXX)
cp -aT /sys/class "$copy" 2>/dev/null || true
rm -rf "$copy/dmi"
cp -R "$1" "$copy/dmi"
mount --bind "$copy" /sys/class

# A device tree, for a machine that has one beside its tables.
if [ -d "$1/../firmware" ]; then mount --bind "$1/../firmware" /sys/firmware; fi
