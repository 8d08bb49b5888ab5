#!/bin/sh
# Mounts a host's disk at FOLDER/root as an overlay on the OS image, ready for a first boot.
# Usage: mount-disk.sh IMAGE FOLDER
set -eu
image=$1
cd "$2"

# Ignition and systemd-nspawn keep state in /run, which must not be the real machine's.
mount -t tmpfs tmpfs /run
mount -t overlay overlay -o "lowerdir=$image,upperdir=$PWD/upper,workdir=$PWD/work" root
cd root

# Ignition enables units through presets, which systemd applies only when there is no machine ID. As on RHCOS, nothing
# else is enabled, and nothing asks questions.
rm -rf etc/machine-id var/lib/dbus/machine-id etc/systemd/system/*.wants
echo "disable *" >usr/lib/systemd/system-preset/50-lab.preset
ln -s /dev/null etc/systemd/system/systemd-firstboot.service

# The guest's cgroup has no controllers to limit anything with.
printf '[containers]\npids_limit = 0\n[engine]\nruntime = "runc"\n' >etc/containers/containers.conf
