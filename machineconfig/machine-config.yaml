# The MachineConfig of one pool. Rendering fills in ${pool}, and replaces each `from` with the content of that file.
# Entries marked `workersOnly` are left out for the control plane, which boots before there is a controller to wait for.
#
# It holds only files and units: the MachineConfig operator cannot change or remove other kinds of entry on a running
# cluster. Anyone who reaches port 22623 can read it, so it holds no secret.
apiVersion: machineconfiguration.openshift.io/v1
kind: MachineConfig
metadata:
  name: 99-${pool}-rollcall
  labels:
    app.kubernetes.io/name: rollcall
    machineconfiguration.openshift.io/role: ${pool}
  annotations:
    # Tells `install` and `doctor` which pools have an agent that is too old for the controller.
    rollcall.internal/agent-protocol: "2"
spec:
  config:
    ignition:
      # Every OpenShift since 4.7 accepts this version.
      version: 3.2.0
    storage:
      # SELinux lets systemd execute what is in /usr/local/bin.
      files:
        - { path: /etc/rollcall/agent.env, mode: 0o644, from: machineconfig/agent.env }
        - { path: /usr/local/bin/rollcall-agent, mode: 0o755, from: systemd/rollcall-agent }
        - { path: /usr/local/bin/rollcall-gate, mode: 0o755, from: systemd/rollcall-gate, workersOnly: true }
        - { path: /usr/local/bin/rollcall-hostname, mode: 0o755, from: systemd/rollcall-hostname, workersOnly: true }
        - { path: /usr/local/bin/rollcall-kubelet-restart, mode: 0o755, from: systemd/rollcall-kubelet-restart }
        - { path: /usr/local/lib/rollcall/agent.js, mode: 0o644, from: dist/agent.js }
    systemd:
      units:
        - { name: rollcall-agent.service, enabled: true, from: systemd/rollcall-agent.service }
        - { name: rollcall-agent-restart.path, enabled: true, from: systemd/rollcall-agent-restart.path }
        - { name: rollcall-agent-restart.service, from: systemd/rollcall-agent-restart.service }
        - { name: rollcall-banner.path, enabled: true, from: systemd/rollcall-banner.path }
        - { name: rollcall-banner.service, from: systemd/rollcall-banner.service }
        - { name: rollcall-copy.service, enabled: true, from: systemd/rollcall-copy.service }
        - { name: rollcall-gate.service, enabled: true, from: systemd/rollcall-gate.service, workersOnly: true }
        - { name: rollcall-hostname.path, enabled: true, from: systemd/rollcall-hostname.path, workersOnly: true }
        - { name: rollcall-hostname.service, from: systemd/rollcall-hostname.service, workersOnly: true }
        - { name: rollcall-kubelet-restart.path, enabled: true, from: systemd/rollcall-kubelet-restart.path }
        - { name: rollcall-kubelet-restart.service, from: systemd/rollcall-kubelet-restart.service }
        - { name: rollcall-pull.service, enabled: true, from: systemd/rollcall-pull.service, workersOnly: true }
