/** Keeps the key to which hosts seal their requests: in a Secret, with its public half in a ConfigMap. */
import { isDeepStrictEqual } from "node:util";
import { JOIN_KEY_NAME, NAMESPACE } from "../../api/names.ts";
import { CONFIG_MAPS, SECRETS } from "../../api/resources.ts";
import { keyOf } from "../../kube/store.ts";
import { configMapData, type JoinKey, joinKeyOf, readJoinKey, secretData } from "../../pki/join-key.ts";
import { generateKey } from "../../pki/keys.ts";
import type { Context } from "../shared/context.ts";

const metadata = { namespace: NAMESPACE, name: JOIN_KEY_NAME };
const FIELD_MANAGER = "rollcall-controller";

/**
 * The Secret is the truth, and the ConfigMap follows it. Nothing that lasts is sealed to the key, so one that is
 * deleted or damaged is simply made anew. Gives a function that returns the current key.
 */
export function keepJoinKey({ kube, caches, queue, recorder }: Context): () => JoinKey | undefined {
  const key = keyOf(metadata);
  let current: JoinKey | undefined;

  // These are applied, because RBAC can limit that to one name, and cannot limit a plain create.
  const keeping = queue("join-key", 1, async () => {
    if (current === undefined) {
      const made = joinKeyOf(generateKey());
      caches.joinKey.remember(await kube.apply(SECRETS, { metadata, data: secretData(made) }, FIELD_MANAGER));
      recorder.note({ resource: SECRETS, metadata }, "JoinKeyCreated", `made the join key ${made.fingerprint}`);
      return;
    }
    const data = configMapData(current);
    const published = caches.publishedKey.get(key)?.data;
    if (isDeepStrictEqual(published, { ...published, ...data })) return;
    caches.publishedKey.remember(await kube.apply(CONFIG_MAPS, { metadata, data }, FIELD_MANAGER));
  });

  caches.joinKey.onChange((_, secret) => {
    current = readJoinKey(secret);
    keeping.add(key);
  });
  caches.publishedKey.onChange(() => keeping.add(key));
  keeping.add(key);
  return () => current;
}
