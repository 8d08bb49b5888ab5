import { expect, test } from "vitest";
import { isSameSerial, isSameUuid, parseSerial, parseUuid } from "../../src/api/hardware.ts";

test.each([
  ["Unspecified System Serial Number", "Unspecified Base Board Serial Number", "Unspecified Chassis Serial Number"],
  ["SystemSerialNumb", "Type1Serial", "Type2 - Board Serial Number", "OEM Chassis Serial Number", "SerNum03"],
  ["OEM Default string000", "Default string", "OEM_Define2", "None1", "[Empty]", "<cut out>", "Unknow", "N/A"],
  ["MB-1234567890", "NB-0123456789", "0123456789000", "BSN12345678901234567", "0x00000000", "XXXXXX", "........"],
  ["TBD by ODM", "To Be Defined By O.E.M", "To be filled by O.E.M.", "Fill By OEM"],
  ["Not Supported", "NotSupport", "Not Supported by CPU", "Not Set", "No Serial Number", "Unavailable", "Undefined"],
])("%s and its family are no serials", (...family) => {
  expect(family.filter((text) => parseSerial(text) !== undefined)).toEqual([]);
});

test("real serials that come close to a placeholder are kept", () => {
  const real = ["NA12345", "MB-1234598", "SYS7041", "OEM4K21", "1234568", "00417203", "BE2041", "SERIAL17", "A.1"];
  expect(real.map((text) => parseSerial(text))).toEqual(real);
});

test.each(["mx4q2 77b\n", " MX4Q2  77B\0\0", "MX4Q2 77B\ufffd\ufffd\n", "MX4Q2 77Bÿÿ", "MX4Q2\u00a077B...."])(
  "%j is the serial MX4Q2 77B",
  (text) => expect(isSameSerial(text, "MX4Q2 77B")).toBe(true),
);

const UUID = "a1b2c3d4-e5f6-0718-293a-4b5c6d7e8f90";

test.each([
  "{A1B2C3D4-E5F6-0718-293A-4B5C6D7E8F90}",
  "d4c3b2a1-f6e5-1807-293a-4b5c6d7e8f90",
  "D4C3B2A1F6E51807293A4B5C6D7E8F90",
  "a1 b2 c3 d4 e5 f6 07 18-29 3a 4b 5c 6d 7e 8f 90",
  `urn:uuid:${UUID}`,
  `${UUID}\0`,
])("%j is one UUID with the kernel's", (text) => expect(isSameUuid(text, UUID)).toBe(true));

test("a UUID with only one group reversed is another, and what is absent equals nothing", () => {
  expect(isSameUuid("d4c3b2a1-e5f6-0718-293a-4b5c6d7e8f90", UUID)).toBe(false);
  expect([isSameUuid(undefined, undefined), isSameSerial("None", "None")]).toEqual([false, false]);
});

test.each(["0A0A0A0A-0A0A-0A0A-0A0A-0A0A0A0A0A0A", "44454c4c-0000-1020-8020-80c04f202020"])(
  "%s is a placeholder",
  (text) => expect(parseUuid(text)).toBeUndefined(),
);
