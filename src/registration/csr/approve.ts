/** Which of kubelet's certificate requests are approved. */
import { CONDITIONS, findCondition } from "../../api/conditions.ts";
import { type CsrContent, isPending } from "../../api/csr.ts";
import type { Host } from "../../api/host.ts";
import {
  CLIENT_SIGNER,
  HOST_USER_PREFIX,
  nameAfter,
  NODE_USER_PREFIX,
  NODES_GROUP,
  SERVING_SIGNER,
} from "../../api/names.ts";
import { addressesOfType, type Csr } from "../../api/objects.ts";
import { quote, type Refusal, refuse } from "../../api/refusal.ts";
import { type Fleet, linkedNode } from "../../fleet/fleet.ts";
import { checkExternalIP, checkInternalIP } from "../../fleet/rules.ts";
import { listedAddresses } from "../../host/claims.ts";
import { checkMetal3 } from "../../host/metal3.ts";
import { hostForName } from "../../host/names.ts";
import { isFromEarlierHost } from "../../host/stale-node.ts";
import { activePin, isBlocked } from "../../host/state.ts";
import { isAccountValid } from "../../host/upkeep.ts";

export type CsrVerdict =
  /** Not Rollcall's to decide, or not yet. */
  | { readonly action: "leave" }
  | { readonly action: "approve"; readonly host: Host; readonly nodeName: string; readonly evidence: string }
  /** Nobody else would approve a host account's CSR, and its agent reads the reason from the denial. */
  | { readonly action: "deny"; readonly refusal: Refusal }
  /** A denial is final, and the claim that backs a serving CSR may still be on its way. */
  | { readonly action: "hold"; readonly host: Host; readonly refusal: Refusal };

export type ReadCsr = (csr: Csr) => CsrContent | Refusal;

const LEAVE: CsrVerdict = { action: "leave" };

export function judgeCsr(csr: Csr, read: ReadCsr, fleet: Fleet): CsrVerdict {
  if (!isPending(csr) || fleet.policy.certificates !== "Rollcall") return LEAVE;
  const { username, signerName } = csr.spec;
  // We have no right to speak for another signer, not even to deny.
  if (signerName !== CLIENT_SIGNER && signerName !== SERVING_SIGNER) return LEAVE;
  const account = nameAfter(HOST_USER_PREFIX, username);
  if (account !== undefined) {
    const verdict = judgeClient(csr, account, read, fleet);
    return "ok" in verdict ? { action: "deny", refusal: verdict } : verdict;
  }
  const nodeName = signerName === SERVING_SIGNER ? nameAfter(NODE_USER_PREFIX, username) : undefined;
  const host = fleet.hostOfNode(nodeName ?? "");
  if (nodeName === undefined || host === undefined || checkMetal3(nodeName, fleet)) return LEAVE;
  const verdict = judgeServing(csr, nodeName, host, read, fleet);
  return "ok" in verdict ? { action: "hold", host, refusal: verdict } : verdict;
}

function judgeClient(csr: Csr, name: string, read: ReadCsr, fleet: Fleet): CsrVerdict | Refusal {
  const host = fleet.host(name);
  const state = fleet.state(name);
  const pin = activePin(state);
  const account = fleet.account(name);
  // The UID tells the pinned key's account from an earlier one of the same name, whose tokens may still be cached.
  if (!host || !pin || !account || account.metadata.uid !== csr.spec.uid || !isAccountValid(account, state)) {
    return refuse("WrongRequester", `the requester is not the current account of an admitted Host ${name}`);
  }
  if (csr.spec.signerName !== CLIENT_SIGNER || host.spec?.role === "Bastion") {
    return refuse("WrongRequester", `${name} may not ask for this kind of certificate`);
  }
  const content = readWithUsage(csr, "client auth", read);
  if (!content.ok) return content;
  if (content.dnsNames.length + content.addresses.length > 0) {
    return refuse("InvalidCSR", "a client certificate has no alternative names");
  }

  const nodeName = pin.nodeName ?? addressesOfType(fleet.machine(name), "Hostname")[0];
  if (nodeName === undefined) return LEAVE;
  const metal3 = checkMetal3(nodeName, fleet);
  if (metal3 !== undefined) return metal3;
  if (content.commonName !== NODE_USER_PREFIX + nodeName) {
    const asked = nameAfter(NODE_USER_PREFIX, content.commonName) ?? content.commonName;
    return refuse("NameMismatch", `expected ${nodeName}, host says ${quote(asked)}`);
  }
  if (pin.nodeName === undefined && (fleet.node(nodeName) !== undefined || hostForName(nodeName, fleet) !== host)) {
    return refuse("NameTaken", `${nodeName} has a Node or a Host that is not this host's`);
  }
  const evidence = `requested by the account of Host ${name}, whose key is ${pin.keyFingerprint}`;
  return { action: "approve", host, nodeName, evidence };
}

function judgeServing(csr: Csr, nodeName: string, host: Host, read: ReadCsr, fleet: Fleet): CsrVerdict | Refusal {
  const { name } = host.metadata;
  const state = fleet.state(name);
  if (isBlocked(state)) return refuse("Blocked", `${name} is blocked`);
  const machine = fleet.machine(name);
  const node = linkedNode(machine, fleet);
  if (node?.metadata.name !== nodeName || findCondition(machine, CONDITIONS.nodeLinked) !== undefined) return LEAVE;
  if (isFromEarlierHost(csr, node, state)) return LEAVE;

  const content = readWithUsage(csr, "server auth", read);
  if (!content.ok) return content;
  if (content.commonName !== csr.spec.username || !csr.spec.groups?.includes(NODES_GROUP)) {
    return refuse("WrongRequester", `${nodeName} asked for a certificate for ${quote(content.commonName)}`);
  }
  const validated = (...types: string[]) => types.flatMap((type) => addressesOfType(machine, type));
  const [names, addresses] = [validated("Hostname", "InternalDNS"), validated("InternalIP", "ExternalIP")];
  const unknown =
    content.dnsNames.find((dnsName) => !names.includes(dnsName)) ??
    content.addresses.find((address) => !addresses.includes(address) && !isListedAndFree(address, host, fleet));
  if (unknown !== undefined) {
    return refuse("CertificateMismatch", `kubelet asks for ${quote(unknown)}, which is not validated for ${name}`);
  }
  const evidence = `requested by ${nodeName}, for names and addresses that are validated on Machine ${name}`;
  return { action: "approve", host, nodeName, evidence };
}

export function readWithUsage(csr: Csr, purpose: string, read: ReadCsr): CsrContent | Refusal {
  const usages = csr.spec.usages ?? [];
  const allowed = ["digital signature", "key encipherment", purpose];
  if (usages.includes(purpose) && usages.every((usage) => allowed.includes(usage))) return read(csr);
  return refuse("InvalidCSR", `its usages must be "digital signature" and "${purpose}"`);
}

/** A cloud controller may give a Node addresses of which its agent knows nothing. */
function isListedAndFree(text: string, host: Host, fleet: Fleet): boolean {
  const { policy } = fleet;
  const address = listedAddresses(host).find((listed) => listed === text);
  if (address === undefined || policy.problem !== undefined || fleet.hostsListing(address).length > 1) return false;
  const isAllowed = !checkInternalIP(address, policy) || !checkExternalIP(address, policy);
  return isAllowed && fleet.machinesHolding(address).length === 0;
}
