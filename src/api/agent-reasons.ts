/** Why an agent waits, when the cause is on its own host. They show in its log and its banner, and nowhere else. */
export const AGENT_REASONS = {
  AwaitingAddress: {
    meaning: "The host has no address yet that kubelet would use, or none of the cluster's IP family.",
    remedy: "ip address; ip route",
  },
  AwaitingHostname: {
    meaning: "The host is still named localhost, and waits for the name from its Host or from DHCP.",
    remedy: "journalctl -u rollcall-hostname; or hostnamectl set-hostname NAME",
  },
  APIUnreachable: {
    meaning: "The API server's name does not resolve, or it does not answer.",
    remedy: "check DNS and the load balancer for api-int",
  },
  APIError: { meaning: "The API server refused a call.", remedy: "on the workstation: rollcall doctor" },
  ClockWrong: {
    meaning: "By this host's clock, the API server's certificate is not valid.",
    remedy: "chronyc tracking",
  },
  BadKubeconfig: {
    meaning: "/etc/kubernetes/kubeconfig is absent or cannot be read.",
    remedy: "copy it from another host",
  },
  CorruptKey: {
    meaning: "/var/lib/rollcall/host-key.pem is not a key. The agent never replaces it by itself.",
    remedy: "delete it, then on the workstation: rollcall approve NAME --keep-node",
  },
  TPMUnavailable: {
    meaning: "The TPM is slow, or failed a command. After 30 seconds at most, the agent goes on without it.",
    remedy: "check the TPM in the firmware's settings, and that it has no endorsement password",
  },
  HostError: { meaning: "A file cannot be read or written, as on a full disk.", remedy: "df /var" },
} as const;

export type AgentReason = keyof typeof AGENT_REASONS;
