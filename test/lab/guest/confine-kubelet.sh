#!/bin/sh
# Runs kubelet where it cannot change the real machine. The caller provides a mount namespace for it alone.
# Usage: confine-kubelet.sh FIRMWARE-FOLDER KUBELET [ARGUMENT]...
set -eu
firmware=$1
shift
scratch=$(mktemp -d /run/kubelet-XXXXXX)

# Kubelet sets these machine-wide unless they already hold its values.
for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
  kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
  file=$(mktemp -p "$scratch")
  echo "${setting#*=}" >"$file"
  mount --bind "$file" "/proc/sys/${setting%=*}"
done

# "bind" changes only this namespace's mount, and not the hierarchy behind it.
for hierarchy in $(awk '$3 ~ /^cgroup2?$/ { print $2 }' /proc/self/mounts | sort -u); do
  if mountpoint -q "$hierarchy"; then mount -o remount,bind,ro "$hierarchy"; fi
done

# sysfs takes no new folder, so the firmware's tables go into a copy of /sys/class, which is all symlinks.
cp -a /sys/class "$scratch/class" 2>/dev/null || true
rm -rf "$scratch/class/dmi"
cp -R "$firmware" "$scratch/class/dmi"
mount --bind "$scratch/class" /sys/class

exec "$@"
