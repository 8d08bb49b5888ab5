import { describe, expect, test } from "vitest";
import { addressList, annotate, createNode } from "../../lab/cluster/annotated.ts";
import type { Json } from "../../lab/cluster/client.ts";
import { condition } from "../../lab/cluster/rollcall.ts";
import { eventually } from "../../lab/support/eventually.ts";
import { byName, D, EXTERNAL, EXTERNAL_IP, H, IP, refTo, stepsIn } from "./steps.ts";

const PROMOTED: [string, Record<string, string>, string[]][] = [
  [
    "all-three",
    { "internal-ip": "10.0.1.1", hostname: "h", "internal-dns": "h.example.com" },
    [IP("10.0.1.1"), H("h"), D("h"), D("h.example.com")],
  ],
  ["ip-alone", { "internal-ip": "10.0.1.2" }, [IP("10.0.1.2")]],
  ["hostname-alone", { hostname: "h3" }, [H("h3"), D("h3")]],
  ["dns-alone", { "internal-dns": "d4" }, [D("d4")]],
  ["ip-10-0-0-5", {}, byName("ip-10-0-0-5", "10.0.0.5")],
  ["ip-10-0-0-6.ec2.internal", {}, [H("ip-10-0-0-6.ec2.internal"), D("ip-10-0-0-6.ec2.internal"), IP("10.0.0.6")]],
  ["ip-10-0-0-8", { "internal-ip": "10.0.1.8" }, [IP("10.0.1.8")]],
  ["padded", { "internal-ip": " 10.0.0.7 " }, [IP("10.0.0.7")]],
  ["long-ipv6", { "internal-ip": "FD00:0::5" }, [IP("fd00::5")]],
  ["dual-stack", { "internal-ip": "10.0.1.5,fd00::15" }, [IP("10.0.1.5"), IP("fd00::15")]],
  ["same-name-twice", { hostname: "h6", "internal-dns": "H6." }, [H("h6"), D("h6")]],
  ["external", { "internal-ip": "10.0.1.7", [EXTERNAL_IP]: "203.0.113.7" }, [IP("10.0.1.7"), EXTERNAL("203.0.113.7")]],
  ["ip-10-0-0-9", { [EXTERNAL_IP]: "203.0.113.9" }, [...byName("ip-10-0-0-9", "10.0.0.9"), EXTERNAL("203.0.113.9")]],
];

const REFUSED: [string, Record<string, string>, string][] = [
  ["no-address", { "internal-ip": "999.1.1.x" }, "InvalidClaim"],
  ["empty", { "internal-ip": "" }, "InvalidClaim"],
  ["no-name", { hostname: "not a name" }, "InvalidClaim"],
  ["loopback", { "internal-ip": "127.0.0.1" }, "AddressReserved"],
  ["outside", { "internal-ip": "10.0.2.1", [EXTERNAL_IP]: "198.51.100.1" }, "ExternalIPDenied"],
];

export function addressesSuite(lab: () => Json): void {
  const { create, setStatus, setSpec, has, reaches, refusal, caughtUp } = stepsIn(lab);

  describe.concurrent("addresses", () => {
    test.each(PROMOTED)("%s with %j", async (name, annotations, addresses) => {
      await create(name, annotations);
      await has(name, addresses);
    });

    test.each(REFUSED)("%s with %j is refused as %s", async (name, annotations, reason) => {
      await create(name, annotations);
      await refusal(name, "AddressesValid", reason);
      expect(await lab().addresses(name)).toEqual([]);
      await eventually(async () =>
        expect((await lab().events(name)).filter((event) => event.involvedObject.name === name)).toMatchObject([
          { reason },
        ]),
      );
    });

    test.each([
      ["ip-10-0-0", {}],
      ["ip-10-0-0-999", {}],
      ["worker-ip-10-0-0-15", {}],
      ["ip-10-0-0-16", { providerID: "metal://16" }],
    ])("%s with spec %j gets nothing", async (name, spec) => {
      await create(name, {}, spec);
      await caughtUp(name);
      expect((await lab().machine(name)).status).toBeUndefined();
    });

    test("a type that no annotation gives is kept, and a removed annotation takes only its own addresses", async () => {
      await create("mixed");
      await setStatus("mixed", { addresses: addressList(EXTERNAL("198.51.100.2")) });
      await annotate(lab(), "mixed", { "internal-ip": "10.0.3.1", hostname: "mixed", "internal-dns": "mixed.test" });
      await has("mixed", [IP("10.0.3.1"), H("mixed"), D("mixed"), D("mixed.test"), EXTERNAL("198.51.100.2")]);
      await annotate(lab(), "mixed", { hostname: null });
      await has("mixed", [IP("10.0.3.1"), D("mixed.test"), EXTERNAL("198.51.100.2")]);
      await annotate(lab(), "mixed", { "internal-ip": null, "internal-dns": null });
      await has("mixed", [EXTERNAL("198.51.100.2")]);
    });

    test("a refused change leaves the last good addresses", async () => {
      await create("slip", { "internal-ip": "10.0.3.2" });
      await has("slip", [IP("10.0.3.2")]);
      await annotate(lab(), "slip", { "internal-ip": "10.0.3" });
      expect(await refusal("slip", "AddressesValid", "InvalidClaim")).toContain('internal-ip is "10.0.3"');
      expect(await lab().addresses("slip")).toEqual([IP("10.0.3.2")]);
    });

    test("the addresses from a name outlast another writer's address and a later providerID", async () => {
      const name = "ip-10-0-3-3";
      const all = [...byName(name, "10.0.3.3"), EXTERNAL("198.51.100.3")];
      await create(name);
      await has(name, all.slice(0, -1));
      await setStatus(name, { addresses: addressList(...all) });
      await caughtUp(name);
      await setSpec(name, { providerID: "metal://33" });
      await eventually(async () => expect(condition(await lab().machine(name), "AddressesPromoted")).toBeUndefined());
      expect(await lab().addresses(name)).toEqual(all);
    });

    test("of two Machines with one IP, the incumbent keeps it and its Node until it lets go", async () => {
      await create("first", { "internal-ip": "10.0.3.4" });
      await has("first", [IP("10.0.3.4")]);
      await create("second", { "internal-ip": "10.0.3.4" });
      expect(await refusal("second", "AddressesValid", "AddressInUse")).toBe("10.0.3.4 belongs to Machine first");
      await reaches("first", { nodeRef: refTo(await createNode(lab(), "first", ["10.0.3.4"])) });
      expect(await lab().addresses("second")).toEqual([]);
      await annotate(lab(), "first", { "internal-ip": "10.0.3.5" });
      await has("second", [IP("10.0.3.4")]);
      expect(condition(await lab().machine("second"), "AddressesValid")).toBeUndefined();
    });

    test("two Machines can exchange their addresses and names", async () => {
      const claim = (n) => ({ "internal-ip": `10.0.3.${n}`, hostname: `swap-${n}`, [EXTERNAL_IP]: `203.0.113.${n}` });
      const holding = (n) => [IP(`10.0.3.${n}`), H(`swap-${n}`), D(`swap-${n}`), EXTERNAL(`203.0.113.${n}`)];
      await Promise.all([create("left", claim(61)), create("right", claim(62))]);
      await Promise.all([has("left", holding(61)), has("right", holding(62))]);
      await Promise.all([annotate(lab(), "left", claim(62)), annotate(lab(), "right", claim(61))]);
      await Promise.all([has("left", holding(62)), has("right", holding(61))]);
    });
  });
}
