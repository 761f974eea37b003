// For `node --import`. The conformance suite imports fs.globSync, which came with Node 22, though
// it does not call it to test a server.
import fs from "node:fs";
import { register } from "node:module";

const WIDER_FS = `export * from "node:fs";
export function globSync() { throw new Error("fs.globSync needs Node 22"); }`;
const asUrl = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
const HOOKS = `export const resolve = (name, context, next) =>
  name === "fs" && context.parentURL.includes("/@modelcontextprotocol/conformance/")
    ? { url: ${JSON.stringify(asUrl(WIDER_FS))}, shortCircuit: true }
    : next(name, context);`;

if (!fs.globSync) register(asUrl(HOOKS));
