import { Store } from "./store.js";

const ITEM = "hutch.theme";
const THEMES = ["system", "light", "dark"];

export const theme = new Store(
  THEMES.find((name) => name === localStorage.getItem(ITEM)) ?? "system",
);
document.documentElement.dataset.theme = theme.value;

export function nextTheme() {
  theme.set(THEMES[(THEMES.indexOf(theme.value) + 1) % THEMES.length]);
  localStorage.setItem(ITEM, theme.value);
  document.documentElement.dataset.theme = theme.value;
}
