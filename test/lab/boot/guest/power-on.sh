#!/bin/sh
# Boots a root folder with systemd-nspawn. Usage: power-on.sh "CGROUP..." [NSPAWN-ARGUMENT]...
set -eu

# The guest's systemd takes over the cgroup that it starts in, so that must hold nothing else.
for cgroup in $1; do echo $$ >"$cgroup/cgroup.procs"; done
shift

# The guest gets cgroup v2 alone, as on RHCOS. runc needs the keyring and BPF calls that nspawn would filter.
SYSTEMD_NSPAWN_UNIFIED_HIERARCHY=1 exec systemd-nspawn --quiet --boot --register=no --keep-unit --console=read-only \
  --link-journal=no --resolv-conf=off --timezone=off --hostname=localhost --system-call-filter="@keyring bpf" "$@"
