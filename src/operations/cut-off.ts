/** What `block`, `replace` and `remove` share: the plan's list of pods, and watching the cut-off take hold. */
import { POLICIES } from "../api/names.ts";
import { timestamp } from "../api/objects.ts";
import { NODES } from "../api/resources.ts";
import { ADMISSION_POLICIES, MAX_LIST_LENGTH, readRevocations, type RevocationLists } from "../api/revocation.ts";
import type { Found } from "../diagnosis/read/look-up.ts";
import { isCutOffSince, nameToCutOff } from "../host/cut-off.ts";
import type { Author } from "../host/transitions/transition.ts";
import { ignoring } from "../kube/api-error.ts";
import type { Kube } from "../kube/client.ts";
import { keyOf } from "../kube/store.ts";
import { sleep } from "../runtime/backoff.ts";
import { counted, underHeading } from "../text/lists.ts";
import type { Operation } from "./operation.ts";
import { forceDelete, type Pod, podsOn, secretsOf } from "./pods.ts";
import { checkQuorum } from "./quorum.ts";

/** The controller needs two seconds. The time starts again whenever another host's cut-off is seen. */
const PATIENCE_MS = 6000;
const LOOK_EVERY_MS = 200;

/** One for each command, so that its hosts share their looks at the policy. */
export class CutOffWatch {
  readonly #pods = new Map<string, readonly Pod[] | undefined>();
  #lists: { at: number; value: Promise<RevocationLists> } | undefined;
  #giveUpAt: number | undefined;

  readonly hooks: Pick<Operation, "check" | "survey"> = {
    check: async (kube, found) => {
      await Promise.all([checkQuorum(kube, found), this.#checkRoom(kube, found)]);
    },
    survey: (kube, found) => this.#survey(kube, found),
  };

  /** The lines of the plan that say what the host could read. */
  async #survey(kube: Kube, found: Found): Promise<string[]> {
    const nodeName = nameToCutOff(found);
    if (nodeName === undefined) return [];
    const pods = await podsOn(kube.withCachedLists(), nodeName).catch(ignoring(403));
    this.#pods.set(nodeName, pods);
    if (pods === undefined)
      return [`You may not list the pods of ${nodeName}, so Kubernetes will delete them, within a minute.`];
    const secrets = secretsOf(pods);
    return [
      ...underHeading(
        `These pods on ${nodeName} will be deleted:`,
        pods.map(({ metadata }) => keyOf(metadata)),
      ),
      ...underHeading(`If ${nodeName} may be compromised, rotate these Secrets, which it could read:`, secrets),
    ];
  }

  /** Refuses before anything is written if the policy could not take these names. */
  async #checkRoom(kube: Kube, found: readonly Found[]): Promise<void> {
    const { revoked } = await this.#read(kube);
    const all = new Set([...revoked, ...found.flatMap((one) => nameToCutOff(one) ?? [])]);
    if (all.size === revoked.length || JSON.stringify([...all]).length <= MAX_LIST_LENGTH) return;
    throw new Error(
      `the policy ${POLICIES.revoked} has no room for ${counted(all.size, "name")}, so nothing was changed: ` +
        "select fewer hosts, or wait for earlier names to leave the policy, which they do 31 days after their cut-off",
    );
  }

  /** Waits until the policy has the name and the old Node is gone, and then deletes its pods. Says what it saw. */
  async follow(kube: Kube, found: Found, { now }: Author): Promise<string[]> {
    const [nodeName, node] = [nameToCutOff(found), found.node];
    if (nodeName === undefined) return [];
    const isDone = async () => {
      if (!isCutOffSince(timestamp(now), nodeName, await this.#read(kube))) return false;
      const live = node && (await kube.get(NODES, node.metadata));
      return live?.metadata.uid !== node?.metadata.uid || node === undefined || !!live?.metadata.deletionTimestamp;
    };
    if (!(await this.until(isDone))) {
      return [
        `${nodeName} is not cut off yet. The controller will do that, and "rollcall doctor" shows whether it runs.`,
      ];
    }
    const planned = this.#pods.get(nodeName) ?? [];
    const pods = (await podsOfOldHost(kube, nodeName)) ?? planned;
    const announced = secretsOf(planned);
    const unannounced = secretsOf(pods).filter((secret) => !announced.includes(secret));
    const kept = await forceDelete(kube, pods).catch(ignoring(403));
    const deleted = kept && pods.length > kept.length ? ` Deleted ${counted(pods.length - kept.length, "pod")}.` : "";
    return [
      `${nodeName} is cut off: the policy ${POLICIES.revoked} refuses its old certificates${node ? ", and its Node is deleted" : ""}.${deleted}`,
      ...(unannounced.length > 0
        ? [`Pods that started after the plan was shown let it also read these Secrets: ${unannounced.join(", ")}`]
        : []),
      ...(kept ?? []).map(
        ({ metadata }) =>
          `Pod ${keyOf(metadata)} stays, and its Secrets stay open to the node, until its finalizers are removed.`,
      ),
    ];
  }

  /** Resolves with whether it came true in time. */
  async until(isDone: () => Promise<boolean>): Promise<boolean> {
    for (this.#giveUpAt ??= performance.now() + PATIENCE_MS; !(await isDone()); await sleep(LOOK_EVERY_MS)) {
      if (performance.now() > this.#giveUpAt) return false;
    }
    this.#giveUpAt = performance.now() + PATIENCE_MS;
    return true;
  }

  #read(kube: Kube): Promise<RevocationLists> {
    if (this.#lists === undefined || performance.now() - this.#lists.at > LOOK_EVERY_MS / 2) {
      const value = kube.get(ADMISSION_POLICIES, { name: POLICIES.revoked }).then(readRevocations);
      this.#lists = { at: performance.now(), value };
    }
    return this.#lists.value;
  }
}

/** Pods may have come since the plan. Once a new host has registered the name, those could be its own. */
async function podsOfOldHost(kube: Kube, nodeName: string): Promise<Pod[] | undefined> {
  const pods = await podsOn(kube.withCachedLists(), nodeName).catch(ignoring(403));
  const node = await kube.get(NODES, { name: nodeName });
  return node === undefined || node.metadata.deletionTimestamp !== undefined ? pods : undefined;
}
