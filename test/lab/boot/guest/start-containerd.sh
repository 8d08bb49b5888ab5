#!/bin/sh
# Starts containerd, after giving it and kubelet state folders of their own. Usage: start-containerd.sh ROOT
set -eu
root=$1

mount -t tmpfs tmpfs /run
mount --bind "$root/var/lib" /var/lib
mount --bind "$root/var/log" /var/log
cp -R "$(dirname "$0")" /run/lab
exec containerd --config /run/lab/containerd.toml
