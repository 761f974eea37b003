import { h, render } from "./vendor/preact.js";
import { useLayoutEffect } from "./vendor/preact-hooks.js";
import { el } from "./lib/dom.js";
import { session } from "./lib/session.js";
import { useStore } from "./lib/store.js";
import { closeDialog } from "./ui/dialog.js";
import { Frame } from "./views/frame.js";
import { followLoginLink, SignIn } from "./views/sign-in.js";

function App() {
  const { token, why } = useStore(session);
  useLayoutEffect(closeDialog, [token]);
  return token ? el("div", { key: token }, h(Frame, null)) : h(SignIn, { why });
}

addEventListener("hashchange", followLoginLink);
await followLoginLink();
render(h(App, null), /** @type {HTMLElement} */ (document.getElementById("app")));
