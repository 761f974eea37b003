// A table of any length, of which only the rows in view exist. The focus stays on the table itself,
// since a row that is scrolled away could not keep it.

import { useId, useLayoutEffect, useRef, useState } from "../vendor/preact-hooks.js";
import { el } from "../lib/dom.js";

const SPARE_ROWS = 8;
const LOOK_AHEAD = 200;

/**
 * @template T
 * @typedef {object} GridProps
 * @property {string} label
 * @property {string} kind The class that lays out its columns.
 * @property {string[]} columns
 * @property {T[]} items
 * @property {number} rowHeight
 * @property {(item: T) => string | number} keyOf
 * @property {(item: T) => Child[]} cells
 * @property {(item: T) => void} onOpen On a click, or Enter.
 * @property {(item: T) => void} [onMove] When the keys choose another row.
 * @property {() => void} [onNearEnd]
 * @property {Child} [children] Shown beneath the rows.
 */

/** @param {GridProps<any>} props */
export function Grid({ items, rowHeight, keyOf, ...props }) {
  const id = useId();
  const ref = useRef(/** @type {HTMLElement | null} */ (null));
  const [top, setTop] = useState(0);
  const [height, setHeight] = useState(innerHeight);
  const [activeKey, setActiveKey] = useState(/** @type {string | number | null} */ (null));
  /** @param {string | number | null} key */
  const indexOf = (key) => (key === null ? -1 : items.findIndex((item) => keyOf(item) === key));

  useLayoutEffect(() => {
    const observer = new ResizeObserver(([{ contentRect }]) => setHeight(contentRect.height));
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);

  // What a person has scrolled to stays put when rows arrive above it.
  const earlier = useRef(items);
  useLayoutEffect(() => {
    const [element, before] = [ref.current, earlier.current];
    earlier.current = items;
    if (!element?.scrollTop) return setTop(0);
    const was = Math.floor(element.scrollTop / rowHeight);
    const now = before[was] ? indexOf(keyOf(before[was])) : -1;
    if (now >= 0 && now !== was) element.scrollTop += (now - was) * rowHeight;
    setTop(element.scrollTop);
  }, [items]);

  const first = Math.max(0, Math.floor(top / rowHeight) - SPARE_ROWS);
  const end = Math.ceil((top + height) / rowHeight) + SPARE_ROWS;
  useLayoutEffect(() => {
    if (end + LOOK_AHEAD > items.length) props.onNearEnd?.();
  });

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    const element = ref.current;
    if (!element || event.target !== element || event.ctrlKey || event.metaKey) return;
    const at = indexOf(activeKey);
    if (event.key === "Enter" && at >= 0) return props.onOpen(items[at]);
    const page = Math.max(1, Math.floor(height / rowHeight) - 2);
    const [down, up, all] = [1, -1, items.length];
    const steps = { ArrowDown: down, j: down, ArrowUp: up, k: up, Home: -all, End: all };
    const step = new Map(Object.entries({ ...steps, PageDown: page, PageUp: -page })).get(
      event.key,
    );
    if (!step || !all) return;
    event.preventDefault();
    const to = Math.min(Math.max(at + step, 0), all - 1);
    const headHeight = element.firstElementChild?.clientHeight ?? 0;
    const least = (to + 1) * rowHeight + headHeight - height;
    element.scrollTop = Math.min(Math.max(element.scrollTop, least), to * rowHeight);
    setActiveKey(keyOf(items[to]));
    props.onMove?.(items[to]);
  }

  /** @param {unknown} item @param {number} i */
  function row(item, i) {
    const key = keyOf(item);
    /** @param {MouseEvent} event */
    function onClick({ target }) {
      setActiveKey(key);
      if (!(target instanceof Element && target.closest("a"))) props.onOpen(item);
    }
    return el(
      "div.row",
      {
        key,
        onClick,
        role: "row",
        id: key === activeKey ? id : undefined,
        "aria-rowindex": first + i + 2,
        "aria-selected": key === activeKey,
        style: { height: `${rowHeight}px`, top: `${(first + i) * rowHeight}px` },
      },
      props.cells(item).map((cell) => el("div", { role: "gridcell" }, cell)),
    );
  }

  const heads = props.columns.map((name) => el("div", { role: "columnheader" }, name));
  const rows = items.slice(first, end).map(row);
  return el(
    "div.grid",
    {
      ref,
      onKeyDown,
      onScroll: () => setTop(ref.current?.scrollTop ?? 0),
      class: props.kind,
      role: "grid",
      tabIndex: 0,
      "aria-label": props.label,
      "aria-rowcount": items.length + 1,
      "aria-activedescendant": activeKey === null ? undefined : id,
    },
    el("div.row.head", { role: "row", "aria-rowindex": 1 }, heads),
    el("div.rows", { role: "rowgroup", style: { height: `${items.length * rowHeight}px` } }, rows),
    props.children,
  );
}
