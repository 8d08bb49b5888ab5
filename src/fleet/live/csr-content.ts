import type { CsrContent } from "../../api/csr.ts";
import type { Csr } from "../../api/objects.ts";
import type { Refusal } from "../../api/refusal.ts";
import { readCsr } from "../../pki/read-csr.ts";

const contents = new WeakMap<Csr, CsrContent | Refusal>();

/** Parses each version of a CSR once. */
export function contentOf(csr: Csr): CsrContent | Refusal {
  const content = contents.get(csr) ?? readCsr(csr.spec.request);
  contents.set(csr, content);
  return content;
}
