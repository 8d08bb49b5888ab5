import { once } from "node:events";
import { createServer } from "node:http";
import fc from "fast-check";
import { describe, expect, onTestFinished, test } from "vitest";
import { parseBmcAddress } from "../../src/net/bmc-address.ts";
import { parseSystem } from "../../src/redfish/documents.ts";
import { checkIdentity } from "../../src/redfish/identity.ts";
import { Logins } from "../../src/redfish/logins.ts";
import { switchPower } from "../../src/redfish/power.ts";
import { DIRECT } from "../../src/redfish/route.ts";
import { LabBmc, PASSWORD, USERNAME } from "../lab/bmc/bmc.ts";
import { VENDORS } from "../lab/bmc/vendors.ts";

const SERIAL = "LAB0001";
const UUID = "00112233-4455-6677-8899-aabbccddeeff";
const pace = { pollMs: 10, resendMs: 30, confirmMs: 20 };

async function start(options = {}) {
  const bmc = await LabBmc.start({ serial: SERIAL, uuid: UUID, ...options });
  onTestFinished(() => bmc.stop());
  return bmc;
}

function accessTo(bmc, { path = "", password = PASSWORD } = {}) {
  const { address } = parseBmcAddress(bmc.address + path) as any;
  return { address, pin: bmc.fingerprint, credentials: { username: USERNAME, password } };
}

const readOnly = async (client) => client.system(await client.onlySystemPath());
const read = (access, logins = new Logins(DIRECT)) => logins.use(access, readOnly);

function reset(access, type, order = {}) {
  const whole = { type, expected: { serial: SERIAL }, timeoutMs: 20_000, pace, ...order };
  return new Logins(DIRECT).use(access, (client) => switchPower(client, whole));
}

const failure = (reason, message = /./) => expect.objectContaining({ reason, message: expect.stringMatching(message) });

test.each([
  [{ serial: "lab0001" }, { serial: SERIAL, uuid: UUID }, undefined],
  [{ serial: SERIAL, uuid: UUID }, { uuid: "33221100-5544-7766-8899-aabbccddeeff" }, undefined],
  [{ serial: SERIAL, uuid: UUID }, { serial: "OTHER", uuid: UUID }, "WrongHardware"],
  [{ serial: SERIAL, uuid: UUID }, { serial: SERIAL, uuid: UUID.replace("ff", "00") }, "WrongHardware"],
  [{ serial: SERIAL }, { uuid: UUID }, "HardwareUnknown"],
  [{ serial: "Default string" }, { serial: "DEFAULT STRING" }, "HardwareUnknown"],
  [{}, {}, "HardwareUnknown"],
])("a Host with %j and a BMC with %j: %s", (expected, found, reason) => {
  expect(checkIdentity(expected, found)?.reason).toBe(reason);
});

describe.each(Object.keys(VENDORS))("%s", (vendor) => {
  test("is recognised by serial and by UUID, and switched over one connection with no session", async () => {
    const bmc = await start({ vendor });
    expect(await reset(accessTo(bmc), "GracefulShutdown")).toBe(true);
    expect([bmc.system.power, bmc.connections, bmc.sessions.size]).toEqual(["Off", 1, 0]);
    expect(await reset(accessTo(bmc), "GracefulShutdown")).toBe(false);
    expect(await reset(accessTo(bmc), "ForceOff", { confirm: true })).toBe(true);
    expect(await reset(accessTo(bmc), "On", { expected: { uuid: UUID } })).toBe(true);
    expect([bmc.system.power, bmc.resets]).toEqual(["On", ["GracefulShutdown", "ForceOff", "On"]]);
  });

  test("is asked again while it is busy", async () => {
    const bmc = await start({ vendor, power: "Off" });
    bmc.system.busyFor = 2;
    await reset(accessTo(bmc), "On");
    expect([bmc.system.power, bmc.resets]).toEqual(["On", ["On", "On", "On"]]);
  });

  test("is sent a wrong password once, however many hosts share it", async () => {
    const bmc = await start({ vendor });
    const logins = new Logins(DIRECT);
    const results = await Promise.allSettled(
      Array.from({ length: 6 }, () => read(accessTo(bmc, { password: "x" }), logins)),
    );
    for (const result of results) expect(result).toMatchObject({ reason: failure("LoginRefused", /password$/) });
    // An iLO makes its client wait after a single failure.
    expect([bmc.wrongLogins, bmc.isLocked]).toEqual([1, vendor === "hpe"]);
    bmc.unlock();
    expect(await read(accessTo(bmc), logins)).toMatchObject({ serial: SERIAL });
  });
});

describe("the pin", () => {
  test("keeps every byte of HTTP from another certificate", async () => {
    const bmc = await start();
    const access = accessTo(bmc);
    bmc.renewCertificate();
    await expect(read(access)).rejects.toEqual(
      failure("CertificateChanged", RegExp(`${bmc.fingerprint}.*${access.pin}`)),
    );
    await read(accessTo(await start()));
    expect([bmc.connections, bmc.httpBytes]).toEqual([1, 0]);
    await read(accessTo(bmc));
    expect(bmc.httpBytes).toBeGreaterThan(0);
  });

  test("is checked again on a new connection in the middle of a switch", async () => {
    const bmc = await start();
    let bytesBefore;
    bmc.intercept = ({ method }) => {
      if (method !== "POST") return;
      bytesBefore = bmc.httpBytes;
      bmc.renewCertificate();
    };
    await expect(reset(accessTo(bmc), "ForceOff")).rejects.toEqual(failure("CertificateChanged"));
    expect(bmc.httpBytes).toBe(bytesBefore);
  });
});

describe("a switch", () => {
  test("is not sent to other hardware, to unknown hardware, or to one of several systems", async () => {
    const bmc = await start();
    const off = (expected, path?) => reset(accessTo(bmc, { path }), "ForceOff", { expected });
    await expect(off({ serial: "LAB0002" })).rejects.toEqual(failure("WrongHardware", /LAB0001, not LAB0002/));
    await expect(off({ mac: "52:54:00:00:00:01" })).rejects.toEqual(failure("HardwareUnknown"));
    const board = bmc.addSystem({ id: "GPU_0", serial: "BOARD1" });
    await expect(off({ serial: SERIAL })).rejects.toEqual(failure("SystemNotFound", /Systems\/1, .*GPU_0/));
    await expect(off({ serial: SERIAL }, "/redfish/v1/Systems/7")).rejects.toEqual(failure("SystemNotFound"));
    await expect(off({ serial: SERIAL }, board.path)).rejects.toEqual(failure("WrongHardware"));
    expect(bmc.resets).toEqual([]);
    await off({ serial: SERIAL }, bmc.system.path);
    expect([bmc.system.power, board.power]).toEqual(["Off", "On"]);
  });

  test("is not sent again once the hardware has changed", async () => {
    const bmc = await start();
    bmc.system.busyFor = 1;
    bmc.intercept = ({ method }) => method === "POST" && (bmc.system.fields.SerialNumber = "LAB0002");
    await expect(reset(accessTo(bmc), "ForceOff")).rejects.toEqual(failure("WrongHardware"));
    expect([bmc.system.power, bmc.resets]).toEqual(["On", ["ForceOff"]]);
  });

  test("outlasts lag, a lost reply and a BMC that is away for a while", async () => {
    const bmc = await start();
    bmc.system.lagMs = 100;
    bmc.lostReplies = 1;
    let away = 4;
    bmc.intercept = (_, response) =>
      bmc.system.power !== "On" && away-- > 0 && (away % 2 ? response.destroy() : response.writeHead(503).end());
    await reset(accessTo(bmc), "ForceOff");
    expect([bmc.system.power, bmc.resets]).toEqual(["Off", ["ForceOff"]]);
  });

  test.each([
    ["a 204 that does nothing", (system) => (system.ignored = ["GracefulShutdown"]), /reports On$/],
    ["PoweringOff", (system) => (system.lagMs = 60_000), /reports PoweringOff$/],
    ["a missing state", (system) => (system.fields.PowerState = undefined), /reports Unknown$/],
  ])("does not take %s for Off, and does not escalate", async (_, spoil, message) => {
    const bmc = await start({ vendor: "openbmc" });
    spoil(bmc.system);
    await expect(reset(accessTo(bmc), "GracefulShutdown", { timeoutMs: 100 })).rejects.toEqual(
      failure("PowerNotReached", message),
    );
    expect(bmc.resets).toEqual(["GracefulShutdown"]);
  });

  test("that must be confirmed is not done after one reading of Off", async () => {
    const bmc = await start();
    bmc.system.ignored = ["ForceOff"];
    let readings = 0;
    bmc.intercept = () => (bmc.system.fields.PowerState = readings++ % 2 ? "Off" : "On");
    await expect(reset(accessTo(bmc), "ForceOff", { confirm: true, timeoutMs: 100 })).rejects.toEqual(
      failure("PowerNotReached"),
    );
  });

  test.each(["lenovo", "supermicro"])("that %s refuses says what is offered", async (vendor) => {
    const bmc = await start({ vendor });
    bmc.system.resetTypes = ["On", "ForceOff"];
    await expect(reset(accessTo(bmc), "GracefulShutdown")).rejects.toEqual(
      failure("ResetRefused", /HTTP 400 ActionParameterValueNotInList, and offers only On, ForceOff$/),
    );
  });

  test("ends at the first 401 while it waits", async () => {
    const bmc = await start();
    bmc.system.lagMs = 60_000;
    bmc.intercept = ({ method }) => method === "POST" && (bmc.password = "changed");
    await expect(reset(accessTo(bmc), "ForceOff")).rejects.toEqual(failure("LoginRefused"));
    expect(bmc.wrongLogins).toBe(1);
  });
});

describe("what a BMC sends", () => {
  const json = (response, body, status = 200) => response.writeHead(status).end(JSON.stringify(body));

  test("leads to no other address", async () => {
    const [bmc, other] = [await start(), await start()];
    other.renewCertificate(bmc.certificate);
    const elsewhere = `https://127.0.0.1:${other.port}${other.system.path}`;
    for (const [path, answer] of [
      ["/redfish/v1", (response) => json(response, { Systems: { "@odata.id": elsewhere.replace("https:", "") } })],
      ["/redfish/v1/Systems", (response) => json(response, { Members: [{ "@odata.id": elsewhere }] })],
      [bmc.system.path, (response) => response.writeHead(307, { Location: elsewhere }).end()],
      [
        bmc.system.path,
        (response) =>
          json(response, { ...bmc.system.document(), Actions: { "#ComputerSystem.Reset": { target: elsewhere } } }),
      ],
    ] as const) {
      bmc.intercept = (request, response) => request.path === path && answer(response);
      await expect(reset(accessTo(bmc), "ForceOff")).rejects.toEqual(failure("BadReply"));
    }
    expect([other.connections, bmc.resets]).toEqual([0, []]);
  });

  test("may redirect within the BMC, but not for ever", async () => {
    const bmc = await start();
    const moved = (Location) => (request, response) =>
      request.path.endsWith("/old") && response.writeHead(308, { Location }).end();
    const access = accessTo(bmc, { path: "/redfish/v1/Systems/old" });
    bmc.intercept = moved(bmc.system.path);
    expect(await read(access)).toMatchObject({ serial: SERIAL });
    bmc.intercept = moved("/redfish/v1/Systems/old");
    await expect(read(access)).rejects.toEqual(failure("BadReply", /HTTP 308/));
  });

  test.each([
    ["an endless reply", (response) => response.write(Buffer.alloc(2 ** 21, " ")), /larger than 1 MiB/],
    [
      "endless pages",
      (response) => json(response, { Members: [], "Members@odata.nextLink": "/redfish/v1/Systems" }),
      /more than 32/,
    ],
    ["deep nesting", (response) => response.end("[".repeat(500_000)), /not what Redfish prescribes$/],
    [
      "free text",
      (response) => json(response, { error: { code: `a.\u001b[2J${PASSWORD}`, message: PASSWORD } }, 500),
      /answers HTTP 500$/,
    ],
  ])("is refused for %s", async (_, answer, message) => {
    const bmc = await start();
    bmc.intercept = ({ login }, response) => login === "right" && answer(response);
    await expect(read(accessTo(bmc))).rejects.toEqual(failure("BadReply", message));
  });

  test("gives only plain, bounded text, whatever the fields hold", () => {
    const value = fc.oneof(fc.jsonValue(), fc.string({ unit: "binary" }));
    const fields = ["Manufacturer", "SerialNumber", "SKU", "UUID", "HostName", "PowerState", "Actions"];
    fc.assert(
      fc.property(fc.dictionary(fc.constantFrom(...fields), value), (document) => {
        const { serial, uuid, hostName, power } = parseSystem({ "@odata.id": "/", ...document })!;
        for (const text of [serial, uuid, hostName, power]) expect(text ?? "").toMatch(/^[ -~]{0,253}$/);
      }),
    );
  });

  test("tells a missing licence, and Basic turned off, from a wrong password", async () => {
    const bmc = await start({ vendor: "openbmc" });
    bmc.offersBasic = false;
    await expect(read(accessTo(bmc))).rejects.toEqual(failure("LoginRefused", /Basic authentication turned off/));
    bmc.intercept = ({ login }, response) =>
      login !== "none" && json(response, { error: { code: "SMC.1.0.OemLicenseNotPassed" } }, 403);
    await expect(read(accessTo(bmc))).rejects.toEqual(failure("BmcForbids", /403 OemLicenseNotPassed/));
  });
});

test("what is no BMC is never sent the password", async () => {
  const site = await start();
  for (const answer of [(response) => response.end("<html>"), (response) => response.writeHead(401).end()]) {
    site.intercept = (_, response) => answer(response);
    await expect(read(accessTo(site))).rejects.toEqual(failure("NotABmc"));
  }
  expect(site.requests.map(({ login }) => login)).toEqual(["none", "none"]);

  const plain = createServer().listen(0, "127.0.0.1");
  await once(plain, "listening");
  const access = accessTo({ address: `127.0.0.1:${(plain.address() as any).port}`, fingerprint: site.fingerprint });
  await expect(read(access)).rejects.toEqual(failure("NotABmc", /no TLS/));
  await once(plain.close(), "close");
  await expect(read(access)).rejects.toEqual(failure("BmcUnreachable", /ECONNREFUSED/));
});
