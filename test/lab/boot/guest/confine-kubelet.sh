#!/bin/sh
# Runs kubelet where it cannot change the real machine. The caller provides a mount namespace for it alone.
# Usage: confine-kubelet.sh KUBELET [ARGUMENT]...
set -eu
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

exec "$@"
