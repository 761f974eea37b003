// xterm.js writes <style> elements and `style` attributes. The content security policy forbids both,
// but allows a script to style by the CSS object model, so they are led there. Its option
// `documentOverride` reaches only some of them.

const create = document.createElement.bind(document);

function adoptedStyle() {
  const sheet = new CSSStyleSheet();
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  function remove() {
    document.adoptedStyleSheets = document.adoptedStyleSheets.filter((each) => each !== sheet);
  }
  return Object.defineProperties(create("template"), {
    textContent: { set: sheet.replaceSync.bind(sheet) },
    remove: { value: remove },
  });
}

/** @this {HTMLElement} @param {string} name @param {string} value */
function setAttribute(name, value) {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}

/** @param {string} tag */
function createElement(tag) {
  if (tag === "style") return adoptedStyle();
  return tag === "span" ? Object.assign(create(tag), { setAttribute }) : create(tag);
}

Object.assign(document, { createElement });
