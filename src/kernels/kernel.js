// The JavaScript kernel. src/wire/cell.h has the protocol. It needs only Node.js.
// Cells go through the inspector, whose REPL mode allows `await` and declaring a name again.
"use strict";

(() => {
  const inspector = require("node:inspector");
  const util = require("node:util");
  const vm = require("node:vm");

  const MOST_JSON_VALUES = 200000; // within the daemon's limit for a whole result

  delete process.env.HUTCH_KERNEL;
  const session = new inspector.Session();
  session.connect();
  const streams = [process.stdout, process.stderr];
  const writers = streams.map((stream) => stream.write.bind(stream));
  let nonce = "";
  /** @type {(() => void) | null} */
  let interrupt = null;

  // An interrupt in the middle of a write leaves the stream waiting for that write for ever.
  /** @type {(stream: object) => void} */
  const unjam = (stream) => {
    const state = Reflect.get(stream, "_writableState");
    if (state?.writing) Object.assign(state, { writing: false, length: 0 });
  };

  /** @type {(stream: number, letter: string, payload?: string) => void} */
  const mark = (stream, letter, payload = "") => {
    writers[stream](`\x1e${nonce}${letter}${payload}\n`);
  };

  /** @type {(item: object) => void} */
  const say = (item) => {
    // JSON.stringify escapes half a surrogate pair, which strict parsers refuse.
    mark(0, "J", JSON.stringify(item, (_, v) => (typeof v === "string" ? Buffer.from(v).toString() : v)));
  };

  /** @type {(value: unknown, main?: boolean) => void} */
  const show = (value, main = false) => {
    /** @type {Record<string, unknown>} */
    const data = { "text/plain": util.inspect(value) };
    if (Array.isArray(value) || value?.constructor === Object) {
      try {
        let count = 0;
        const form = JSON.parse(JSON.stringify(value), (_, part) => {
          count += typeof part === "object" ? 2 : 1;
          return part;
        });
        if (count <= MOST_JSON_VALUES) data["application/json"] = form;
      } catch {
        // A cycle or a BigInt: the text will do.
      }
    }
    say({ type: "result", main, data });
  };

  /** @type {(error: unknown) => void} */
  const report = (error) => {
    const { name, message, stack } = util.types.isNativeError(error)
      ? error
      : { name: "Error", message: util.inspect(error), stack: "" };
    const traceback = String(stack).split(/\n\s+at Session\.post/)[0];
    say({ type: "error", name: String(name), value: String(message), traceback });
  };

  /** The value itself, for the inspector's description of it.
   * @type {(remote: import("node:inspector").Runtime.RemoteObject) => unknown} */
  const fetchValue = (remote) => {
    /** @type {unknown} */
    let fetched;
    Reflect.set(globalThis, "_hutchTake", (/** @type {unknown} */ value) => (fetched = value));
    session.post("Runtime.evaluate", { expression: "_hutchTake", objectGroup: "cell" }, (_, take) => {
      const { objectId, value, unserializableValue } = remote;
      session.post("Runtime.callFunctionOn", {
        objectId: take.result.objectId,
        functionDeclaration: "function (value) { this(value); }",
        arguments: [{ objectId, value, unserializableValue }],
      });
    });
    Reflect.deleteProperty(globalThis, "_hutchTake");
    return fetched;
  };

  /** @type {(code: string) => Promise<{value: unknown}>} */
  const evaluate = (code) =>
    new Promise((resolve, reject) => {
      interrupt = () => reject(Object.assign(new Error("interrupted"), { name: "Interrupt", stack: "" }));
      /** @type {import("node:inspector").Runtime.EvaluateParameterType & {replMode: boolean}} */
      const request = { expression: code, replMode: true, awaitPromise: true, objectGroup: "cell" };
      const start = () => {
        mark(1, "B");
        mark(0, "B");
        session.post("Runtime.evaluate", request, (failure, answer) => {
          if (failure) setImmediate(reject, failure);
          else if (answer.exceptionDetails) reject(fetchValue(answer.result));
          else resolve({ value: fetchValue(answer.result) });
        });
      };
      try {
        vm.runInNewContext("start()", { start }, { breakOnSigint: true });
      } catch {
        streams.forEach(unjam);
        interrupt();
      }
    });

  /** @type {(variables: string[], code: string) => Promise<void>} */
  const runCell = async (variables, code) => {
    const names = variables.map((text) => text.slice(0, text.indexOf("=")));
    const before = names.map((name) => process.env[name]);
    names.forEach((name, i) => (process.env[name] = variables[i].slice(name.length + 1)));
    try {
      const { value } = await evaluate(code);
      if (value !== undefined) show(value, true);
    } catch (error) {
      report(error);
    }
    interrupt = null;
    session.post("Runtime.releaseObjectGroup", { objectGroup: "cell" });
    names.forEach((name, i) => {
      if (before[i] === undefined) delete process.env[name];
      else process.env[name] = before[i];
    });
    mark(1, "E");
    mark(0, "E");
  };

  const serve = async () => {
    /** @type {string[]} */
    const fields = [];
    let pending = "";
    for await (const piece of process.stdin.setEncoding("utf8")) {
      fields.push(...(pending + piece).split("\0"));
      pending = fields.pop() ?? "";
      while (fields.length >= 4 && fields.length >= 4 + Number(fields[2])) {
        const [given, , count] = fields.splice(0, 3);
        nonce = given;
        await runCell(fields.splice(0, Number(count)), fields.shift() ?? "");
      }
    }
  };

  Reflect.set(globalThis, "display", (/** @type {unknown} */ value) => show(value));
  Reflect.set(globalThis, "load", (/** @type {string} */ name) => import(name));
  process.on("SIGINT", () => interrupt?.());
  // A timer that throws after its cell has ended must not cost the variables.
  process.on("uncaughtException", (error) => console.error(error));
  serve();
})();
