// Carries bytes between a terminal emulator and a process.

import { ApiError, call, explain, hasCode, post, request } from "../lib/api.js";
import { ByteReader, bytesOf } from "../lib/bytes.js";
import { rest } from "../lib/poll.js";
import { toast } from "../ui/toasts.js";

/** @typedef {import("../vendor/xterm.js").Terminal} Emulator */

const [STDOUT, RESULT, ERROR] = [1, 3, 4];
const HEAD_SIZE = 13;
const MOST_RECORD = 8 << 20;
const MOST_UNSENT = 1 << 20;
const STREAM_SLOTS = 3;

/**
 * Of an origin's six connections, all its tabs together keep no more than STREAM_SLOTS open.
 * @template T @param {(hasSlot: boolean) => Promise<T>} use @returns {Promise<T>}
 */
function withSlot(use, slot = 0) {
  if (!navigator.locks || slot === STREAM_SLOTS) return use(false);
  return /** @type {Promise<any>} */ (
    navigator.locks.request(`hutch.stream.${slot}`, { ifAvailable: true }, (lock) =>
      lock ? use(true) : withSlot(use, slot + 1),
    )
  );
}

/** Sends input in order. What cannot be sent is dropped: it must not be typed much later. @param {string} route @param {AbortSignal} signal */
function typist(route, signal) {
  /** @type {Uint8Array<ArrayBuffer>[]} */
  const unsent = [];
  let [size, isSending, hasFailed] = [0, false, false];
  return async (/** @type {Uint8Array<ArrayBuffer>} */ bytes) => {
    // A box can ask the terminal questions without end, and read none of the answers.
    if (size > MOST_UNSENT) return;
    size += bytes.length;
    unsent.push(bytes);
    if (isSending) return;
    isSending = true;
    while (unsent.length) {
      const body = new Blob(unsent.splice(0));
      size = 0;
      try {
        await call("POST", `${route}/stdin`, { body, signal });
        hasFailed = false;
      } catch (error) {
        if (!hasFailed && !signal.aborted) toast(`Not typed. ${explain(error)}`, "bad");
        hasFailed = true;
      }
    }
    isSending = false;
  };
}

/**
 * Shows the output from `at.offset` on, no faster than the emulator takes it. Resolves with the
 * result if the process has ended.
 * @param {Emulator} emulator @param {string} route @param {{offset?: number}} at
 * @param {boolean} follow @param {AbortSignal} signal
 * @returns {Promise<{exit_code: number, message: string | null} | undefined>}
 */
async function show(emulator, route, at, follow, signal) {
  const query = { stdout: at.offset, follow };
  const accept = "application/vnd.hutch.output";
  const reader = new ByteReader(await request("GET", `${route}/output`, { query, accept, signal }));
  try {
    for (let head; (head = await reader.take(HEAD_SIZE)).length === HEAD_SIZE;) {
      const view = new DataView(head.buffer);
      const payload = await reader.take(Math.min(view.getUint32(9), MOST_RECORD));
      const json = () => JSON.parse(new TextDecoder().decode(payload));
      if (head[0] === RESULT) return json();
      if (head[0] === ERROR) throw new ApiError(json().error ?? json());
      if (head[0] !== STDOUT) continue;
      at.offset = Number(view.getBigUint64(1)) + payload.length;
      await new Promise((resolve) => {
        signal.addEventListener("abort", resolve);
        emulator.write(payload, () => resolve(signal.removeEventListener("abort", resolve)));
      });
    }
  } finally {
    reader.close();
  }
}

/** Aborted with `signal`, or when the page goes out of view. @param {AbortSignal} signal @param {AbortSignal} done */
function whileInView(signal, done) {
  const hidden = new AbortController();
  document.addEventListener("visibilitychange", () => hidden.abort(), { signal: done });
  return AbortSignal.any([signal, hidden.signal]);
}

/**
 * Resolves with how the process ended.
 * @param {Emulator} emulator @param {string} route @param {AbortSignal} signal
 */
export async function relay(emulator, route, signal) {
  const send = typist(route, signal);
  // Old output may hold questions to the terminal, which were answered at the time.
  let isReplaying = true;
  const isAnswer = (/** @type {string} */ data) => isReplaying && data.startsWith("\x1b");
  const resize = () =>
    post(`${route}/resize`, { rows: emulator.rows, cols: emulator.cols }).catch(() => {});
  const listeners = [
    emulator.onData((data) => isAnswer(data) || send(new TextEncoder().encode(data))),
    emulator.onBinary((data) => send(bytesOf(data))),
    emulator.onResize(resize),
  ];
  await resize();

  /** @type {{offset?: number}} */
  const at = {};
  try {
    while (!signal.aborted) {
      const done = new AbortController();
      let pause = isReplaying ? 0 : 150;
      try {
        const inView = whileInView(signal, done.signal);
        const result = await withSlot((hasSlot) =>
          show(emulator, route, at, hasSlot && !isReplaying, inView),
        );
        if (result) return result.message ?? `The shell ended with status ${result.exit_code}.`;
        isReplaying = false;
      } catch (error) {
        const isCut = !(error instanceof ApiError) || hasCode(error, "unreachable");
        if (hasCode(error, "offset_expired")) [at.offset, isReplaying] = [undefined, true];
        else if (!isCut) throw error;
        pause = 1000;
      } finally {
        done.abort();
      }
      await rest(pause, signal);
      while (document.hidden && !signal.aborted) await rest(Infinity, signal);
    }
  } finally {
    for (const listener of listeners) listener.dispose();
  }
}
