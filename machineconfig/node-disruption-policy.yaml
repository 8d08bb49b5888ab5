# Lets a running cluster add, upgrade and remove Rollcall's MachineConfigs without draining or rebooting a node.
# MachineConfiguration/cluster is shared, so `rollcall install --agent POOL` merges these entries into its lists.
# Applying this file as it is would replace the entries of others.
#
# The same actions run when a file is removed, and restarting a unit that no longer exists degrades the node. So they
# restart paths.target, which every host has: that starts Rollcall's new units and restarts its agent.
apiVersion: operator.openshift.io/v1
kind: MachineConfiguration
metadata:
  name: cluster
spec:
  nodeDisruptionPolicy:
    files:
      - path: /etc/rollcall/agent.env
        actions: [{ type: DaemonReload }, { type: Restart, restart: { serviceName: paths.target } }]
      - path: /usr/local/bin/rollcall-agent
        actions: [{ type: DaemonReload }, { type: Restart, restart: { serviceName: paths.target } }]
      - path: /usr/local/bin/rollcall-gate
        actions: [{ type: None }]
      - path: /usr/local/bin/rollcall-hostname
        actions: [{ type: None }]
      - path: /usr/local/bin/rollcall-kubelet-restart
        actions: [{ type: None }]
      - path: /usr/local/lib/rollcall/agent.js
        actions: [{ type: DaemonReload }, { type: Restart, restart: { serviceName: paths.target } }]
    units:
      - name: rollcall-agent.service
        actions: [{ type: DaemonReload }, { type: Restart, restart: { serviceName: paths.target } }]
      - name: rollcall-agent-restart.path
        actions: [{ type: DaemonReload }, { type: Restart, restart: { serviceName: paths.target } }]
      - name: rollcall-agent-restart.service
        actions: [{ type: DaemonReload }]
      - name: rollcall-banner.path
        actions: [{ type: DaemonReload }, { type: Restart, restart: { serviceName: paths.target } }]
      - name: rollcall-banner.service
        actions: [{ type: DaemonReload }]
      - name: rollcall-copy.service
        actions: [{ type: DaemonReload }]
      - name: rollcall-gate.service
        actions: [{ type: DaemonReload }]
      - name: rollcall-hostname.path
        actions: [{ type: DaemonReload }, { type: Restart, restart: { serviceName: paths.target } }]
      - name: rollcall-hostname.service
        actions: [{ type: DaemonReload }]
      - name: rollcall-kubelet-restart.path
        actions: [{ type: DaemonReload }, { type: Restart, restart: { serviceName: paths.target } }]
      - name: rollcall-kubelet-restart.service
        actions: [{ type: DaemonReload }]
      - name: rollcall-pull.service
        actions: [{ type: DaemonReload }]
