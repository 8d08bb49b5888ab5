/** The ssh client's config and known_hosts, for a jump host and for a workstation alike. */
import type { SshEndpoint } from "./endpoint.ts";

/** No value may hold a double quote, a backslash or a control code. */
export interface SshSettings {
  readonly user: string;
  readonly port?: number | undefined;
  readonly knownHostsFile: string;
  readonly identityFiles: readonly string[];
  readonly jump?: string | undefined;
}

/** Each block names its one host, so the config changes nothing for any other destination. */
export function sshConfig(hosts: readonly SshEndpoint[], settings: SshSettings): string[] {
  const { user, port, knownHostsFile, identityFiles, jump } = settings;
  const shared = [
    `User ${user}`,
    ...(port === undefined ? [] : [`Port ${port}`]),
    ...(jump === undefined ? [] : [`ProxyJump ${jump}`]),
    ...identityFiles.map((path) => `IdentityFile ${quoted(path)}`),
    `UserKnownHostsFile ${quoted(knownHostsFile)}`,
    "StrictHostKeyChecking yes",
  ];
  return hosts.flatMap(({ name, address }) => [
    // A node name is partly the host's choice, and as a pattern it could capture somebody else's domain.
    `Host ${name}`,
    // Keys are filed by name, so one host's key never vouches for another that gets its address.
    ...[`HostName ${address}`, `HostKeyAlias ${name}`, ...shared].map((line) => `  ${line}`),
  ]);
}

export function knownHosts(hosts: readonly SshEndpoint[]): string[] {
  return hosts.flatMap(({ name, hostKeys }) => hostKeys.map((key) => `${name} ${key}`));
}

function quoted(path: string): string {
  return `"${path.replaceAll("%", "%%")}"`;
}
