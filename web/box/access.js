// What a box may reach.

import { h } from "../vendor/preact.js";
import { boxRoute, get, post } from "../lib/api.js";
import { rawOfText, readable } from "../lib/bytes.js";
import { el } from "../lib/dom.js";
import { useLoad } from "../lib/poll.js";
import { ascii } from "../lib/text.js";
import { action } from "../ui/action.js";
import { badge, card, facts, pending, prose } from "../ui/parts.js";
import { DenialList } from "../views/denials.js";
import { askToStop } from "../views/stop-dialog.js";

const TONES = new Map([
  ["allow", "good"],
  ["ask", "warn"],
  ["deny", "bad"],
]);

/** @param {string} name @param {Child} mark @param {Child} note @param {Child} [button] */
function item(name, mark, note, button) {
  const text = [el("code.rule", null, ascii(name)), mark, note && el("p.muted", null, note)];
  return el("li", null, el("div", null, text), button);
}

/** @param {string} title @param {Child[]} items @param {string} none */
function section(title, items, none) {
  return card(title, items.length ? el("ul.items", null, items) : el("p.muted", null, prose(none)));
}

/** @param {Box} box @param {Policy} policy */
function network(box, policy) {
  /** @param {string} rule */
  function revoke(rule) {
    async function run() {
      await post(`${boxRoute(box.id)}/revoke`, { allow: [rule] });
      return `Revoked ${ascii(rule)}`;
    }
    return box.state !== "ended" && action({ label: "Revoke", about: ascii(rule), run });
  }
  return section(
    "Network",
    [
      ...box.network.allow.map(({ rule, origin }) =>
        item(rule, null, `From ${origin}`, revoke(rule)),
      ),
      ...policy.ask.map(({ rule, origin }) => item(rule, badge("ask", "warn"), `From ${origin}`)),
    ],
    `It reaches nothing. To allow a host: \`hutch allow ${box.id} example.org\``,
  );
}

/** @param {Box} box @param {Policy} policy */
function tools({ principal }, { tools: layers = [] }) {
  const rules = layers.flatMap((layer) => Object.entries(layer));
  const items = rules.map(([name, rule]) => {
    const { action: verdict = "allow", args } = typeof rule === "string" ? { action: rule } : rule;
    const onClick = () => askToStop([{ kind: "tool", name, principal }]);
    const canStop = verdict !== "deny" && /^(?!box\.)[^*]+\.([^*]+|\*)$/.test(name);
    return item(
      name,
      badge(verdict, TONES.get(verdict)),
      args ? `If ${JSON.stringify(args)}` : null,
      canStop && el("button", { onClick, "aria-label": `Stop ${name}` }, "Stop…"),
    );
  });
  const note =
    layers.length > 1 && el("p.muted", null, "Where rules overlap, all must allow a call.");
  return [section("Tools", items, "It has no brokered tools."), note];
}

/** @param {Box} box @param {Policy} policy */
function files({ mounts }, { drive = { read: [], write: [] } }) {
  const mounted = mounts.map(({ source, target, live, writable }) => {
    const mark =
      live && writable ? badge("writes to the host", "warn") : badge(live ? "live" : "copy");
    return item(readable(rawOfText(target)), mark, source && `From ${source}`);
  });
  const read = drive.read.map((pattern) => item(pattern, badge("read"), "On the drive"));
  const written = drive.write.map((pattern) => item(pattern, badge("write"), "On the drive"));
  return section("Files", [...mounted, ...read, ...written], "It has no mounts and no drive.");
}

/** @param {{box: Box}} props */
export function Access({ box }) {
  /** @param {AbortSignal} signal @returns {Promise<{policy: Policy}>} */
  const load = (signal) => get(`${boxRoute(box.id)}/policy`, { signal });
  const { data, error } = useLoad(load, [box.id], 5000);
  if (!data) return pending(error);
  const secrets = box.network.secrets.map(({ name, hosts }) =>
    item(name, null, `Sent only to ${hosts.join(", ")}; the box holds a placeholder`),
  );
  const denied = h(DenialList, {
    boxes: new Map([[box.id, box]]),
    only: box.id,
    none: el("p.muted", null, "Nothing has been denied."),
  });
  const walls = Object.entries({ root: box.root, ...box.enforced });
  return el(
    "div.cards",
    null,
    el("div.column", null, network(box, data.policy), card("Denied", denied)),
    el(
      "div.column",
      null,
      section("Secrets", secrets, "It has none."),
      tools(box, data.policy),
      files(box, data.policy),
      card("Walls", facts(walls.map(([name, value]) => [name.replace("_", " "), String(value)]))),
    ),
  );
}
