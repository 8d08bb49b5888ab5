/** How the exports of other tools become an inventory's columns. To read another tool's, add an entry. */
import type { Column } from "./columns.ts";

/** Letter case, spaces and punctuation do not matter in a field's name, so one entry serves a tool's JSON and its CSV. */
export interface Source {
  readonly title: string;
  /** A record is this tool's if it has all the fields of any one of these. `kind=X` also needs that value. */
  readonly signs: readonly (readonly string[])[];
  /** The fields that give each column, as dotted paths. The first that has a value counts. */
  readonly columns: Partial<Record<Column, readonly string[]>>;
  /** People choose its other fields, so those are read by their names. */
  readonly isOpen?: boolean;
  /** The fields that say what a record is, and what they say of a server, or of something else. */
  readonly type?: { readonly fields: readonly string[] } & ({ readonly is: RegExp } | { readonly isNot: RegExp });
  /** What the tool shows as the name when it does not know the host's. */
  readonly noName?: RegExp;
}

const NOT_A_SERVER =
  /(?<![a-z])(switch|router|leaf|spine|tor|firewall|netgear|pdu|ups|patch|panel|console|kvm switch|chassis|enclosure|printer|access.point)(e?s)?(?![a-z])/i;

export const SOURCES: readonly Source[] = [
  {
    title: "BareMetalHosts",
    signs: [["kind=BareMetalHost"]],
    columns: {
      name: ["metadata.name"],
      serial: ["status.hardware.systemVendor.serialNumber"],
      mac: ["spec.bootMACAddress"],
    },
  },
  {
    title: "an Ansible inventory",
    signs: [["inventory_hostname"]],
    columns: { name: ["hostname", "inventory_hostname"] },
    isOpen: true,
    type: { fields: ["inventory_hostname"], isNot: /^(localhost|127\.0\.0\.1)$/ },
    noName: /\{\{/,
  },
  {
    // agent-config.yaml, nodes-config.yaml, install-config.yaml, and a ClusterInstance.
    title: "the hosts of an OpenShift installer",
    signs: [["interfaces"], ["rootDeviceHints"], ["networkConfig"]],
    columns: { mac: ["bootMACAddress", "mac", "macAddress", "interfaces.macAddress", "interfaces.mac"] },
    isOpen: true,
  },
  {
    title: "MAAS machines",
    signs: [
      ["system_id", "resource_uri"],
      ["system_id", "hardware_info"],
      ["system_id", "boot_interface"],
    ],
    columns: {
      name: ["hostname", "fqdn"],
      serial: ["hardware_info.system_serial"],
      uuid: ["hardware_uuid"],
      mac: ["boot_interface.mac_address"],
    },
    type: { fields: ["node_type_name"], is: /^machine$/i },
  },
  {
    title: "Dell OpenManage devices",
    signs: [
      ["DeviceServiceTag"],
      ["DeviceManagement"],
      ["Identifier", "Model", "Power State"],
      ["Service Tag", "Health State"],
    ],
    columns: {
      name: ["Host Name", "DeviceName", "Name"],
      serial: ["DeviceServiceTag", "Service Tag", "Identifier"],
      chassis: ["ChassisServiceTag"],
    },
    type: { fields: ["Type", "Device Type"], is: /^(1000(\.0)?|server|compute)$/i },
    noName: /^idrac-|^[\d.]+$/i,
  },
  {
    title: "HPE OneView server profiles",
    signs: [["serialNumberType"], ["serverHardwareUri", "serialNumber"]],
    columns: { name: ["name"], serial: ["serialNumber"], uuid: ["uuid"] },
  },
  {
    // `name` is the iLO's or the bay's. A profile's virtual serial and UUID replace the board's in SMBIOS.
    title: "HPE OneView server hardware",
    signs: [["virtualSerialNumber"], ["mpHostInfo"], ["serverName", "uri"], ["Server Name", "Server Profile"]],
    columns: {
      name: ["serverName"],
      serial: ["virtualSerialNumber", "serialNumber"],
      uuid: ["virtualUuid", "uuid"],
    },
    noName: /^host is unnamed$/i,
  },
  {
    // Its role says what kind of device this is, which is not a node's role.
    title: "NetBox devices",
    signs: [
      ["device_type", "site"],
      ["device_role", "site"],
      ["Rack face"],
      ["Tenant", "Site", "Role"],
      ["Status", "Site", "Role", "Manufacturer", "Type"],
    ],
    columns: { name: ["name"], serial: ["serial", "Serial number"], rack: ["rack.name", "rack"] },
    type: { fields: ["role.name", "role", "device_role.name", "device_role"], isNot: NOT_A_SERVER },
  },
  {
    title: "ServiceNow configuration items",
    signs: [["sys_id"], ["sys_class_name"]],
    columns: {
      name: ["host_name.value", "host_name", "name.value", "name", "fqdn"],
      serial: ["serial_number.value", "serial_number"],
      mac: ["mac_address.value", "mac_address"],
    },
    type: { fields: ["sys_class_name.value", "sys_class_name"], isNot: NOT_A_SERVER },
  },
];
