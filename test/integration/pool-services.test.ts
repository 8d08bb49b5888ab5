import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { parseAllDocuments } from "yaml";
import { createObjects } from "../lab/cluster/manifests.ts";
import { HOSTS, MACHINES } from "../lab/cluster/paths.ts";
import {
  hostPool,
  IN_POOLS,
  labelledHost,
  POOL_DEPLOYMENTS,
  POOLS,
  startWithPools,
  untilMembers,
  untilReason,
} from "../lab/cluster/pools.ts";
import { Namespaces } from "../lab/hosts/namespaces.ts";
import { runConfined, runService } from "../lab/stand-ins/service-pod.ts";
import { condaTool } from "../lab/support/binaries.ts";
import { eventually } from "../lab/support/eventually.ts";
import { mustRun } from "../lab/support/processes.ts";
import { lacks } from "../lab/support/requirements.ts";

/** Each answers with its name, and fails its health check once it is asked for /sicken. */
const WEB_SERVERS = `
  const sick = new Set();
  require("node:http").createServer(({ url, socket, headers }, response) => {
    const name = " abc"[socket.localAddress.at(-1)] ?? "other";
    if (url === "/sicken") sick.add(name);
    const family = socket.localAddress.startsWith("2001") ? "6" : "";
    response.writeHead(url === "/healthz" && sick.has(name) ? 503 : 200);
    response.end([name + family, headers["x-forwarded-email"]].join(" ").trim());
  }).listen(8080, "::", () => console.log("listening"));`;

describe.skipIf(lacks("root", "conda", "haproxy", "sshd", "ssh", "curl"))("a pool's services", () => {
  let lab, network, services;
  const hosts: Record<string, any> = {};
  const keys: Record<string, { path: string; secret: string; public: string }> = {};
  const inLab = (name) => join(lab.cluster.dir, name);

  beforeAll(async () => {
    [lab, network] = await Promise.all([startWithPools(), Namespaces.create(["net"])]);
    await network.ipBatch([
      "address add 10.1.0.0/16 dev lo",
      ...[1, 2, 3].map((n) => `address add 2001:db8::${n}/128 dev lo nodad`),
    ]);
    for (const name of ["a", "b", "c", "unjoined", "impostor", "operator", "nodes"]) {
      const path = inLab(`${name}.key`);
      await mustRun(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", path]);
      keys[name] = { path, secret: await readFile(path, "utf8"), public: await readFile(`${path}.pub`, "utf8") };
    }
    await Promise.all(
      ["a", "b", "c"].map(async (hostname, index) => {
        const addresses = [`10.1.0.${index + 1}`, `2001:db8::${index + 1}`];
        hosts[hostname] = await labelledHost(lab, { hostname, addresses }, { flavor: "web" }, hostKeyFile(hostname));
      }),
    );
    await network.spawn([process.execPath, "-e", WEB_SERVERS]).waitForOutput(/listening/);
    // As a Windows editor leaves it, and beside its public half.
    const stringData = {
      id_nodes: keys.nodes!.secret.trim().replaceAll("\n", "\r\n"),
      "id_nodes.pub": keys.nodes!.public,
    };
    await lab.admin.create(`${IN_POOLS}/secrets`, { metadata: { name: "node-keys" }, stringData });
    const healthCheck = { type: "HTTP", path: "/healthz" };
    services = {
      loadBalancer: [
        { name: "web", image: "haproxy", role: "web", port: 80, targetPort: 8080, nodePort: 30080, healthCheck },
        { name: "six", image: "haproxy", role: "web", port: 9090, targetPort: 8080, network: "2001:db8::/64" },
      ],
      jumpHost: [
        {
          name: "jump",
          image: "jump",
          clusterIP: "172.30.0.22",
          nodeLabels: { zone: "dmz" },
          sshAuthorizedKeys: [keys.operator!.public],
          nodeSSHPrivateKeys: "node-keys",
          nodeSSHPort: 2200,
        },
      ],
    };
    const roles = [{ name: "web", selector: {}, count: { active: 2, standby: 1 } }];
    await lab.admin.create(POOLS, hostPool("edge", { roles, services, failover: { after: "0s" } }));
    await untilMembers(lab, "edge", "A B c");
    await untilReason(lab, "edge", "ServicesAvailable", "RollingOut");
  });
  afterAll(() => Promise.all([lab?.stop(), network?.destroy()]));

  const hostKeyFile = (name) => ({ "etc/ssh/ssh_host_ed25519_key.pub": keys[name]!.public });
  const curl = (...args) => network.mustRun(["curl", "-sS", "--noproxy", "*", "--max-time", "10", ...args]);
  const template = async (name) => (await lab.admin.get(`${POOL_DEPLOYMENTS}/${name}`)).spec.template;
  const setServices = (changes) =>
    lab.admin.patch(`${POOLS}/edge`, { spec: { services: { ...services, ...changes } } });

  async function answerers(url) {
    const answers = await curl("-w", "\n", "-H", "Connection: close", ...Array(6).fill(url));
    return [...new Set<string>(answers.trim().split("\n"))].toSorted();
  }

  async function ownedObjects() {
    const lists = [POOL_DEPLOYMENTS, `${IN_POOLS}/services`, `${IN_POOLS}/configmaps`];
    const found = await Promise.all(
      lists.map((path) => lab.admin.list(`${path}?labelSelector=rollcall.internal/pool=edge`)),
    );
    return found.flat().map(({ metadata }) => `${metadata.name} ${metadata.resourceVersion}`);
  }

  /** An unprivileged sshd for the user core. */
  async function startSshd(address, hostKey) {
    const script = `
      cd /run/home && install -m 600 /run/host/key key && echo "core:x:$(id -u):0::/run/home:/bin/sh" > passwd
      exec env LD_PRELOAD=libnss_wrapper.so NSS_WRAPPER_PASSWD=$PWD/passwd NSS_WRAPPER_GROUP=/etc/group /usr/sbin/sshd \\
        -De -f /dev/null -h $PWD/key -o ListenAddress=$0:2200 -o AuthorizedKeysFile=/run/host/authorized -o StrictModes=no`;
    const files = { "/run/host/key": keys[hostKey]!.secret, "/run/host/authorized": keys.nodes!.public };
    const sshd = await runConfined(lab.cluster, network, ["sh", "-ec", script, address], {
      files,
      writable: ["/run/home"],
    });
    await sshd.waitForOutput(/Server listening/);
    return sshd;
  }

  async function saveCli(file, ...args) {
    await writeFile(inLab(file), await mustRun(lab.cliCommand(...args)));
    return inLab(file);
  }

  test("each is placed as asked, passes Pod Security restricted, and is available once its pods are", async () => {
    const service = async (name) => (await lab.admin.get(`${IN_POOLS}/services/${name}`)).spec;
    expect(await service("edge-web")).toMatchObject({ type: "NodePort", ports: [{ port: 80, nodePort: 30080 }] });
    expect(await service("edge-jump")).toMatchObject({ type: "ClusterIP", clusterIP: "172.30.0.22" });
    expect((await template("edge-jump")).spec.nodeSelector).toEqual({ zone: "dmz" });

    const admit = async (spec) =>
      (await lab.admin.request("POST", `${IN_POOLS}/pods?dryRun=All`, { metadata: { name: "p" }, spec })).status;
    for (const { metadata, spec } of await lab.admin.list(POOL_DEPLOYMENTS)) {
      expect(await admit(spec.template.spec)).toBe(201);
      expect(await admit({ ...spec.template.spec, securityContext: {} })).toBe(403);
      const counts = { replicas: 1, updatedReplicas: 1, readyReplicas: 1, availableReplicas: 1 };
      const status = { observedGeneration: metadata.generation, ...counts };
      await lab.admin.patch(`${POOL_DEPLOYMENTS}/${metadata.name}/status`, { status });
    }
    await untilReason(lab, "edge", "Ready", "Ready");
  });

  test("bad input is shown in a condition, and leaves the running services as they are", async () => {
    await lab.admin.create(`${IN_POOLS}/secrets`, { metadata: { name: "junk" }, stringData: { id: "hunter2" } });
    const before = await ownedObjects();
    const jump = (change) => ({ jumpHost: [{ ...services.jumpHost[0], ...change }] });
    const web = (change) => ({ loadBalancer: [{ ...services.loadBalancer[0], ...change }, services.loadBalancer[1]] });
    const [good, other] = [keys.operator!.public, keys.impostor!.public];
    for (const [change, reason, message] of [
      [jump({ nodePort: 30080, image: "new" }), "ServiceRefused", /edge-jump: .*port is already allocated/],
      [jump({ clusterIP: "172.30.0.23" }), "ServiceRefused", /may not change/],
      [jump({ sshAuthorizedKeys: [good, good.slice(0, 60)] }), "InvalidService", /sshAuthorizedKeys\[1\]/],
      [jump({ sshAuthorizedKeys: [good + other] }), "InvalidService", /sshAuthorizedKeys\[0\]/],
      [jump({ name: "web" }), "InvalidService", /two entries/],
      [jump({ name: "renamed", nodeSSHPrivateKeys: "absent" }), "SecretMissing", /no Secret absent/],
      [jump({ nodeSSHPrivateKeys: "junk" }), "InvalidSecret", /junk has no private key under id/],
      [web({ role: "typo" }), "InvalidService", /no role typo/],
      [web({ network: "192.0.2.0/24" }), "NoAddressInNetwork", /for a, b/],
    ] as const) {
      await setServices(change);
      expect((await untilReason(lab, "edge", "ServicesAvailable", reason)).message).toMatch(message);
      expect(await ownedObjects()).toEqual(before);
    }
    for (const change of [web({ healthCheck: { path: "/\n  server x 10.0.0.1:1" } }), jump({ nodeSSHUser: "a\nb" })]) {
      await expect(setServices(change)).rejects.toThrow(/422/);
    }
    await setServices({});
    await untilReason(lab, "edge", "Ready", "Ready");
    expect(lab.controller.process.output).not.toMatch(/hunter2|PRIVATE KEY/);
  });

  test("the jump host lets its keys in, knows every member, and refuses one whose host key changed", async () => {
    await Promise.all([startSshd("10.1.0.1", "a"), startSshd("10.1.0.2", "impostor"), startSshd("10.1.0.3", "c")]);
    await runService(lab.cluster, network, "edge-jump");
    const [{ key }] = (await lab.admin.get(`${POOLS}/edge`)).status.jumpHostKeys;
    await writeFile(inLab("jump_known_hosts"), `[127.0.0.1]:2222 ${key}\n`);
    const settings = ["HostName 127.0.0.1", "Port 2222", "User jump", "BatchMode yes", "IdentityAgent none"];
    const block = (name, identity) =>
      [`Host ${name}`, ...settings, `UserKnownHostsFile ${inLab("jump_known_hosts")}`, `IdentityFile ${identity}`].join(
        "\n",
      );
    await writeFile(
      inLab("jump_config"),
      `${block("jump", keys.operator!.path)}\n${block("intruder", keys.nodes!.path)}\n`,
    );
    const ssh = (...args) => network.exec(["ssh", "-F", inLab("jump_config"), ...args]);

    expect(await ssh("jump", "ssh a 'echo $USER $SSH_CONNECTION'")).toMatchObject({
      stdout: expect.stringMatching(/^core .* 10\.1\.0\.1 2200\n$/),
    });
    expect(await ssh("-tt", "jump", "ssh c true")).toMatchObject({ exitCode: 0 });
    expect((await ssh("jump", "grep '^Host ' ~/.ssh/config")).stdout).toBe("Host a\nHost b\nHost c\n");
    expect((await ssh("jump", "ssh b true")).stderr).toContain("REMOTE HOST IDENTIFICATION HAS CHANGED");
    expect((await ssh("intruder", "true")).stderr).toContain("Permission denied (publickey)");
    expect((await ssh("-W", "10.1.0.1:8080", "jump")).stderr).toContain("administratively prohibited");
  });

  test("ssh-config reaches every admitted host from a workstation, and through the jump host", async () => {
    const unjoined = await lab.listedHost({ hostname: "unjoined", addresses: ["10.1.0.9"] });
    await unjoined.write(hostKeyFile("unjoined"));
    await Promise.all([unjoined.register(), startSshd("10.1.0.9", "unjoined"), lab.list("listed", {})]);
    const known = await saveCli("known hosts", "ssh-config", "--known-hosts");
    async function ssh(flags, host) {
      const common = ["--port=2200", `--identity=${keys.nodes!.path}`, `--known-hosts-file=${known}`];
      const config = await saveCli("config", "ssh-config", ...common, ...flags);
      expect((await readFile(config, "utf8")).match(/(?<=^Host ).*/gm)).toEqual(["a", "b", "c", "unjoined"]);
      await writeFile(config, await readFile(inLab("jump_config")), { flag: "a" });
      return network.exec(["ssh", "-F", config, "-oBatchMode=yes", host, "echo $USER"]);
    }
    expect(await ssh([], "unjoined")).toMatchObject({ exitCode: 0, stdout: "core\n" });
    expect(await ssh(["--jump=jump"], "a")).toMatchObject({ exitCode: 0, stdout: "core\n" });
    expect((await ssh(["--jump=jump"], "b")).stderr).toContain("REMOTE HOST IDENTIFICATION HAS CHANGED");
    expect(await lab.cli("ssh-config", "--user=core\n  ProxyCommand x")).toMatchObject({ exitCode: 2, stdout: "" });
  });

  test("what a host reports adds no line to known_hosts, and ends nobody's session", async () => {
    const before = await template("edge-jump");
    const key = keys.impostor!.public.split(" ").slice(0, 2).join(" ");
    const reported = [`@cert-authority * ${key}`, `a ${key}`, `${key}\ra ${key}`, `${key} comment`].join("\n");
    await lab.admin.patch(`${MACHINES}/b`, {
      metadata: { annotations: { "rollcall.internal/ssh-host-keys": reported } },
    });
    await eventually(async () => {
      const lines = (await lab.admin.get(`${IN_POOLS}/configmaps/edge-jump`)).data.known_hosts.split("\n");
      expect(lines.filter((line) => line.includes(key))).toEqual([`b ${key}`]);
    });
    expect(await template("edge-jump")).toEqual(before);
  });

  test("HAProxy reaches the active members in the chosen network, and follows a failover", async () => {
    const six = await runService(lab.cluster, network, "edge-six");
    expect(await answerers("http://127.0.0.1:8000/")).toEqual(["a6", "b6"]);
    await six.stop();
    const old = await runService(lab.cluster, network, "edge-web");
    expect(await answerers("http://127.0.0.1:8000/")).toEqual(["a", "b"]);

    const before = await template("edge-web");
    await hosts.a.kubelet.setReady(false);
    await eventually(async () => expect(await template("edge-web")).not.toEqual(before));
    await old.stop();
    const rolled = await runService(lab.cluster, network, "edge-web");
    expect(await answerers("http://127.0.0.1:8000/")).toEqual(["b", "c"]);

    await curl("http://10.1.0.3:8080/sicken");
    await eventually(async () => expect(await answerers("http://127.0.0.1:8000/")).toEqual(["b"]), { intervalMs: 300 });
    await rolled.stop();
  });

  test("haproxy-config serves the cluster's ports and the pool's", async () => {
    expect(await lab.cli("haproxy-config")).toMatchObject({
      exitCode: 2,
      stderr: expect.stringMatching(/ControlPlane/),
    });
    await lab.admin.patch(`${HOSTS}/a`, { spec: { role: "ControlPlane" } });
    const { cert, key } = lab.cluster.issueClientCertificate({ commonName: "master" });
    const master = `for (const port of [6443, 22623]) require("node:https")
      .createServer(${JSON.stringify({ cert, key })}, (_, response) => response.end("master " + port))
      .listen(port, "10.1.0.1", () => console.log(port));`;
    await network.spawn([process.execPath, "-e", master]).waitForOutput(/22623/);

    const config = await saveCli("haproxy.cfg", "haproxy-config", "--bind=127.0.0.1", "--bootstrap=10.1.0.50");
    const haproxy = network.spawn(["haproxy", "-db", "-f", config]);
    await haproxy.until(async () => expect(await curl("-k", "https://127.0.0.1:6443/")).toBe("master 6443"));
    expect(await curl("-k", "https://127.0.0.1:22623/")).toBe("master 22623");
    expect(await answerers("http://127.0.0.1:9090/")).toEqual(["b6", "c6"]);
    await haproxy.until(async () => expect(await answerers("http://127.0.0.1:80/")).toEqual(["b"]));
    expect(haproxy.output).not.toMatch(/api\/a is DOWN|config :/);
    await haproxy.stop();
  });

  test("a service is mended when it is changed, keeps its port when it is renamed, and is otherwise left alone", async () => {
    await lab.admin.patch(`${IN_POOLS}/configmaps/edge-web`, { data: { "haproxy.cfg": "" } });
    await eventually(async () => {
      expect((await lab.admin.get(`${IN_POOLS}/configmaps/edge-web`)).data["haproxy.cfg"]).toContain("listen edge.web");
    });
    await setServices({ loadBalancer: [{ ...services.loadBalancer[0], name: "www" }] });
    await eventually(async () => {
      const names = (await ownedObjects()).map((entry) => entry.split(" ")[0]);
      expect(names).toEqual(Array(3).fill(["edge-jump", "edge-www"]).flat());
    });
    expect((await lab.admin.get(`${IN_POOLS}/services/edge-www`)).spec.ports[0].nodePort).toBe(30080);

    const writes = async () =>
      Object.entries(await lab.cluster.apiRequestCounts()).filter(([key]) =>
        /^(APPLY|PATCH) (dep|serv|conf|hostp)/.test(key),
      );
    await sleep(500);
    const before = await writes();
    await lab.admin.patch(`${HOSTS}/b`, { metadata: { labels: { unrelated: "yes" } } });
    await sleep(500);
    expect([await writes(), before.length > 0]).toEqual([before, true]);
  });

  test("the oauth2-proxy example lets a user through only after a login, and rolls with its Secret", async () => {
    const example = (await readFile(join(import.meta.dirname, "../../docs/examples/oauth2-proxy.yaml"), "utf8"))
      .replace("https://sso.example.com", "http://127.0.0.1:9000")
      .replace("https://portal.example.com", "http://localhost:4180")
      .replace("portal-web.rollcall-pools.svc", "10.1.0.2")
      .replace("COOKIE_SECRET", "0123456789abcdef".repeat(2));
    await createObjects(
      lab.admin,
      parseAllDocuments(example).map((document) => document.toJS()),
    );
    await untilReason(lab, "portal", "ServicesAvailable", "RollingOut");
    const provider = [
      process.execPath,
      join(import.meta.dirname, "../lab/stand-ins/identity-provider.ts"),
      "9000",
      "pat@example.com",
    ];
    await network.spawn(provider).waitForOutput(/listening/);
    await runService(lab.cluster, network, "portal-login", await condaTool("oauth2-proxy", "oauth2-proxy"));

    const redirect = await curl("-o", "/dev/null", "-w", "%{redirect_url}", "http://localhost:4180/");
    expect(redirect).toMatch(/^http:\/\/127\.0\.0\.1:9000\/authorize\?.*client_id=portal/);
    expect(await curl("--location", "--cookie", "", "http://localhost:4180/")).toBe("b pat@example.com");

    const before = await template("portal-login");
    await lab.admin.patch(`${IN_POOLS}/secrets/portal-login`, { stringData: { more: "text" } });
    await eventually(async () => expect(await template("portal-login")).not.toEqual(before));
  });

  test("deleting a pool removes its services and its jump host's key, and no Secret of the operator's", async () => {
    await lab.admin.delete(`${POOLS}/edge`);
    // The garbage collector learns of a new kind within 30 s.
    await eventually(
      async () => {
        expect(await ownedObjects()).toEqual([]);
        const secrets = (await lab.admin.list(`${IN_POOLS}/secrets`)).map(({ metadata }) => metadata.name);
        expect(secrets).toEqual(["junk", "node-keys", "portal-login"]);
      },
      { timeoutMs: 50_000, intervalMs: 250 },
    );
  });
});
