/** The first letter of each path is its shortcut.
 * @type {{path: string, label: string, picture: import("../ui/icons.js").IconName}[]} */
export const SECTIONS = [
  { path: "boxes", label: "Boxes", picture: "box" },
  { path: "approvals", label: "Approvals", picture: "check" },
  { path: "denials", label: "Denials", picture: "ban" },
  { path: "stops", label: "Stops", picture: "stop" },
  { path: "cost", label: "Cost", picture: "cost" },
  { path: "timeline", label: "Timeline", picture: "clock" },
];
