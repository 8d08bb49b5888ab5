/** Which Host a name belongs to, and which names no host may have. */
import type { Host } from "../api/host.ts";
import { FORBIDDEN_HOST_NAMES } from "../api/names.ts";
import { addressesOfType, type Machine, type Node } from "../api/objects.ts";
import { firstLabel, isWithin, parseDnsName } from "../net/dns-name.ts";
import { LOCALHOST_LABELS } from "../net/localhost.ts";
import { copyText, readCopy } from "./copy.ts";
import type { Target } from "./state.ts";
import { replacedNodeName } from "./stored.ts";

/** The look-ups that these rules need. */
export interface Directory {
  host(name: string): Host | undefined;
  machine?(name: string): Machine | undefined;
  /** The Host whose pin has this node name. */
  hostOfNode?(nodeName: string): Host | undefined;
}

/** A Host named `w07` accepts the node name `w07` or `w07.<domain>`. */
export function acceptsName(hostName: string, nodeName: string): boolean {
  return hostName === nodeName || hostName === firstLabel(nodeName);
}

/** The name of the Host that a node name belongs to, or that it would be given. */
export function ownerOf(nodeName: string, directory: Directory): string {
  const short = firstLabel(nodeName);
  const pinned = directory.hostOfNode?.(nodeName);
  if (pinned !== undefined) return pinned.metadata.name;
  const hadHost = copyText(directory.machine?.(nodeName)) !== undefined;
  if (hadHost || directory.host(nodeName) !== undefined) return nodeName;
  if (directory.host(short) !== undefined) return short;
  const machine = directory.machine?.(short);
  return (machine?.status?.nodeRef?.name ?? readCopy(machine)?.pin?.nodeName) === nodeName ? short : nodeName;
}

export function hostForName(nodeName: string, directory: Directory): Host | undefined {
  return directory.host(ownerOf(nodeName, directory));
}

/** The node names that a host's own records give, the most certain first. */
export function nodeNamesOf(host: Host | undefined, machine: Machine | undefined): string[] {
  const pinned = host?.status?.nodeName;
  if (pinned !== undefined) return [pinned];
  return [
    machine?.status?.nodeRef?.name,
    readCopy(machine)?.pin?.nodeName,
    addressesOfType(machine, "Hostname")[0],
    replacedNodeName(host),
  ].filter((name) => name !== undefined);
}

/** Whether no other Host, even a deleted one, has a better right to the node name. */
export function mayHaveName(hostName: string, nodeName: string, directory: Directory): boolean {
  const owner = ownerOf(nodeName, directory);
  return owner === hostName || (directory.host(owner) ?? copyText(directory.machine?.(owner))) === undefined;
}

/** The first of these node names that the host may have, or else its own name if a Node has that. */
export function ownNode(
  name: string,
  candidates: readonly string[],
  directory: Directory & { node(name: string): Node | undefined },
): Pick<Target, "nodeName" | "node"> {
  const all = directory.node(name) === undefined ? candidates : [...candidates, name];
  const nodeName = all.find((each) => mayHaveName(name, each, directory));
  return { nodeName, node: nodeName === undefined ? undefined : directory.node(nodeName) };
}

/**
 * An operator may name a host by its node, unless a Host has that very name. A node name that differs from the pinned
 * one means some other machine.
 */
export function hostNameForTyped(typed: string, directory: Directory): string {
  if (directory.host(typed) !== undefined) return typed;
  const owner = ownerOf(typed, directory);
  return (directory.host(owner)?.status?.nodeName ?? typed) === typed ? owner : typed;
}

const RESERVED_LABELS = new Set([...LOCALHOST_LABELS, "api", "api-int", "kubernetes"]);

/** Whether the name is the API's, the ingress's, a service's or localhost. `clusterDomain` is given where known. */
export function isReservedName(name: string, clusterDomain?: string): boolean {
  const isIngress = clusterDomain === undefined ? /^[^.]+\.apps\./.test(name) : isWithin(name, `apps.${clusterDomain}`);
  const isService = ["svc", "cluster.local", "localhost"].some((suffix) => name.endsWith(`.${suffix}`));
  // A name of digits and dots reads as an IP address wherever it is used.
  return RESERVED_LABELS.has(firstLabel(name)) || isIngress || isService || /^\d+(\.\d+){3}$/.test(name);
}

export function isUsableHostName(name: string, clusterDomain?: string): boolean {
  return parseDnsName(name) === name && !FORBIDDEN_HOST_NAMES.includes(name) && !isReservedName(name, clusterDomain);
}
