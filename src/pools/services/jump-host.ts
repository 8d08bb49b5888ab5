/** The files from which a jump host runs. Its image brings only OpenSSH, bash and nss_wrapper. */
import { addressAndPort, fileOf, type SshEndpoint } from "../../access/endpoint.ts";
import { knownHosts, sshConfig } from "../../access/ssh-config.ts";
import type { SshKey } from "../../access/ssh-key.ts";
import { type BmcAddress, hostAndPort } from "../../net/bmc-address.ts";
import { DEFAULT_SSH_USER, type JumpHost, MOUNTS } from "../api/services.ts";

export const SSHD_PORT = 2222;
export const START_SCRIPT = "start.sh";
export const KNOWN_HOSTS = "known_hosts";
export const HOST_KEY_FILE = "ssh_host_ecdsa_key";

const USER = "jump";
const { config, secret, hostKey, home } = MOUNTS;
// OpenShift picks the user ID, and both sshd and ssh insist on finding it in the user database.
const NSS = `LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD=${home}/.passwd NSS_WRAPPER_GROUP=${home}/.group`;

const START = [
  "set -eu",
  "umask 077",
  `cd ${home}`,
  `echo "${USER}:x:$(id -u):$(id -g)::${home}:/bin/bash" > .passwd`,
  `echo "${USER}:x:$(id -g):" > .group`,
  "mkdir -p .ssh/keys",
  `cat ${config}/ssh_config > .ssh/config`,
  `cat ${hostKey}/${HOST_KEY_FILE} > .ssh/${HOST_KEY_FILE}`,
  // ssh refuses a key that has Windows line ends, or lacks its last one.
  `for key in "$@"; do { tr -d '\\r' < "${secret}/$key"; echo; } > ".ssh/keys/$key"; done`,
  `exec env ${NSS} /usr/sbin/sshd -D -e -f ${config}/sshd_config`,
];

export function jumpHostFiles(
  { nodeSSHUser = DEFAULT_SSH_USER, nodeSSHPort: port }: JumpHost,
  members: readonly SshEndpoint[],
  authorizedKeys: readonly SshKey[],
  identities: readonly string[],
  bmcs: readonly BmcAddress[],
): Record<string, string> {
  const identityFiles = identities.map((name) => `${home}/.ssh/keys/${name}`);
  const settings = { user: nodeSSHUser, port, identityFiles, knownHostsFile: `${config}/${KNOWN_HOSTS}` };
  const sshPorts = members.map(({ address }) => addressAndPort(address, port ?? 22));
  return {
    [START_SCRIPT]: fileOf(START),
    sshd_config: fileOf(sshdConfig([...sshPorts, ...new Set(bmcs.map(hostAndPort).sort())])),
    authorized_keys: fileOf(authorizedKeys),
    ssh_config: fileOf(sshConfig(members, settings)),
    [KNOWN_HOSTS]: fileOf(knownHosts(members)),
  };
}

function sshdConfig(destinations: readonly string[]): string[] {
  return [
    `Port ${SSHD_PORT}`,
    `HostKey ${home}/.ssh/${HOST_KEY_FILE}`,
    "PidFile none",
    `AllowUsers ${USER}`,
    "AuthenticationMethods publickey",
    `AuthorizedKeysFile ${config}/authorized_keys`,
    // Kubelet makes volumes writable for the group.
    "StrictModes no",
    `SetEnv ${NSS}`,
    "AllowTcpForwarding local",
    `PermitOpen ${destinations.join(" ") || "none"}`,
    "AllowStreamLocalForwarding no",
    // Everybody is the same user here, and could use one another's agents.
    "AllowAgentForwarding no",
    "ClientAliveInterval 60",
  ];
}
