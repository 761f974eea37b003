/**
 * @typedef {object} Branch
 * @property {Box} box
 * @property {boolean[]} lines For each level above the box, whether a sibling is still to come.
 */

/**
 * Orders boxes so that forks follow their parent, and tool servers their client. Families come
 * newest first; a fork whose parent is not among them stands alone.
 * @param {Box[]} boxes Oldest first.
 */
export function forkTree(boxes) {
  /** @type {Map<string, Box[]>} */
  const forks = new Map(boxes.map((box) => [box.id, []]));
  /** @type {Branch[]} */
  const pending = [];
  for (const box of boxes) {
    const siblings = forks.get(box.parent ?? box.labels["hutch.serves"]);
    if (siblings) siblings.push(box);
    else pending.push({ box, lines: [] });
  }
  const ordered = [];
  for (let branch; (branch = pending.pop());) {
    ordered.push(branch);
    const above = branch.lines.slice(-7);
    const newestFirst = forks.get(branch.box.id)?.reverse() ?? [];
    newestFirst.forEach((box, i) => pending.push({ box, lines: [...above, i > 0] }));
  }
  return ordered;
}
