import { useState } from "../vendor/preact-hooks.js";
import { call, explain, get } from "../lib/api.js";
import { el } from "../lib/dom.js";
import { href, replace } from "../lib/router.js";
import { dropToken, keepToken, session } from "../lib/session.js";
import { command, notice, prose, withValue } from "../ui/parts.js";

/** Trades the code of a link from `hutch dashboard` for a token. */
export async function followLoginLink() {
  const code = /^#login=(.*)/.exec(location.hash)?.[1];
  if (code === undefined) return;
  replace(href("boxes"));
  try {
    const { token } = await call("POST", "login", { json: { code }, token: null });
    keepToken(token, localStorage);
  } catch (error) {
    if (!session.value.token) session.set({ token: null, why: explain(error) });
  }
}

export async function signOut() {
  const { token } = session.value;
  const why = await call("POST", "logout").then(
    () => undefined,
    () => "The daemon was not told, so the login is valid until it expires: see `hutch key ls`.",
  );
  dropToken(token, why);
}

/** @param {{why?: string}} props */
export function SignIn({ why }) {
  const [key, setKey] = useState("");
  const [problem, setProblem] = useState("");
  document.title = "Sign in · hutch";

  /** @param {SubmitEvent} event */
  async function onSubmit(event) {
    event.preventDefault();
    const token = key.trim();
    if (!/^[!-~]+$/.test(token)) return setProblem("A key is one word of ASCII.");
    try {
      await get("/v1/boxes", { query: { limit: 1 }, token });
      keepToken(token, sessionStorage);
    } catch (error) {
      setProblem(explain(error));
    }
  }

  const input = { id: "key", type: "password", required: true, autocomplete: "off" };
  return el(
    "main.sign-in",
    null,
    el("img", { src: "icon.svg", alt: "", width: 44, height: 44 }),
    el("h1", null, "Sign in to hutch"),
    (problem || why) && notice(problem ? "bad" : "warn", prose(problem || why || "")),
    el("p.muted", null, "On the daemon's machine, this opens a link that signs you in:"),
    command("hutch dashboard"),
    el(
      "form",
      { onSubmit },
      el("label", { for: "key" }, "Or use an API key"),
      el(
        "div.tools",
        null,
        el("input", { ...input, value: key, onInput: withValue(setKey) }),
        el("button.primary", null, "Sign in"),
      ),
      el("p.muted", null, prose("A key from `hutch key create` shows its principal's boxes.")),
    ),
  );
}
