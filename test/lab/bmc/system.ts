/** The server behind a lab BMC: its identity, its power, and how that goes wrong. */
import { randomUUID } from "node:crypto";
import type { Answer, Profile } from "./vendors.ts";

export interface SystemOptions {
  readonly serial: string;
  readonly uuid?: string;
  readonly hostName?: string;
  /** In place of the vendor's. */
  readonly id?: string;
  readonly power?: "On" | "Off";
}

const RESULTS = { On: "On", ForceOff: "Off", GracefulShutdown: "Off" } as const;

export class LabSystem {
  readonly serial: string;
  readonly uuid: string;
  readonly path: string;
  readonly #profile: Profile;
  power: string;
  /** Laid over the document. `undefined` takes a field out. */
  fields: Record<string, unknown>;
  resetTypes: string[] = Object.keys(RESULTS);
  /** These are answered with 204 and do nothing, as an operating system may ignore a graceful shutdown. */
  ignored: string[] = [];
  /** So many resets are answered as the vendor does when it is busy. */
  busyFor = 0;
  /** How long the state is PoweringOn or PoweringOff. */
  lagMs = 0;
  /** Runs before the new state shows. */
  onPower: (state: "On" | "Off") => unknown = () => {};

  constructor(profile: Profile, { serial, uuid = randomUUID(), hostName = "", id, power = "On" }: SystemOptions) {
    this.#profile = profile;
    this.serial = serial;
    this.uuid = uuid;
    this.path = `/redfish/v1/Systems/${id ?? profile.systemId(this)}`;
    this.power = power;
    this.fields = { HostName: hostName };
  }

  document(): object {
    const types =
      this.#profile.resetTypesIn === "action"
        ? { "ResetType@Redfish.AllowableValues": this.resetTypes }
        : { "@Redfish.ActionInfo": `${this.path}/ResetActionInfo` };
    return {
      "@odata.id": this.path,
      "@odata.type": "#ComputerSystem.v1_13_0.ComputerSystem",
      Id: this.path.split("/").at(-1),
      Name: "System",
      Manufacturer: this.#profile.manufacturer,
      ...this.#profile.identity(this),
      PowerState: this.power,
      Boot: { BootSourceOverrideEnabled: "Disabled", BootSourceOverrideTarget: "None" },
      Actions: { "#ComputerSystem.Reset": { target: `${this.path}/Actions/ComputerSystem.Reset`, ...types } },
      ...this.fields,
    };
  }

  actionInfo(): object {
    return {
      Parameters: [{ Name: "ResetType", Required: true, DataType: "String", AllowableValues: this.resetTypes }],
    };
  }

  async reset(type: string): Promise<Answer> {
    if (!this.resetTypes.includes(type)) return { status: 400, messageId: "Base.1.12.ActionParameterValueNotInList" };
    if (this.busyFor > 0) {
      this.busyFor--;
      return this.#profile.busy;
    }
    const result = RESULTS[type as keyof typeof RESULTS];
    if (this.power === result) return this.#profile.alreadySo;
    if (this.ignored.includes(type)) return { status: 204 };
    this.power = `Powering${result}`;
    if (this.lagMs === 0) await this.#become(result);
    else setTimeout(() => void this.#become(result), this.lagMs).unref();
    return { status: 204 };
  }

  async #become(state: "On" | "Off"): Promise<void> {
    await this.onPower(state);
    this.power = state;
  }
}
