// Turns Plangate's OpenAPI description, on standard input, into src/openapi.ts. With --check it only compares.
import { readFileSync, writeFileSync } from "node:fs";
import { json } from "node:stream/consumers";
import openapiTS, { astToString } from "openapi-typescript";

const ROOTS = [
  "NewCall",
  "CallAnswer",
  "Result",
  "Receipt",
  "Plan",
  "Wanted",
  "Claim",
  "AllowanceRequest",
  "Error",
  "StoredMessage",
];
const file = new URL("../src/openapi.ts", import.meta.url);
const { openapi, info, components } = await json(process.stdin);

const names = new Set(ROOTS);
for (const name of names) {
  for (const [, used] of JSON.stringify(components.schemas[name]).matchAll(/#\/components\/schemas\/(\w+)/g)) {
    names.add(used);
  }
}
const schemas = Object.fromEntries([...names].sort().map((name) => [name, components.schemas[name]]));
const types = await openapiTS({ openapi, info, paths: {}, components: { schemas } }, { defaultNonNullable: false });
const text = `// Written by scripts/types.js. Do not edit.\n\n${astToString(types)}`;

if (!process.argv.includes("--check")) {
  writeFileSync(file, text);
} else if (readFileSync(file, "utf8") !== text) {
  console.error("src/openapi.ts differs from the API. README.md says how to write it again.");
  process.exit(1);
}
