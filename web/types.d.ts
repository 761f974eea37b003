// What the page reads of docs/openapi.yaml.

type Child = import("./vendor/preact.js").ComponentChildren;
type Query = Record<string, string | number | boolean | null | undefined>;
type ApiText = string | { base64: string };

interface Page<T> {
  items: T[];
  next: string | null;
}

interface Spending {
  limit: number | null;
  used: number;
  scope?: string;
}

type Cap = "usd" | "time" | "net" | "tool_calls" | "retries";
type Budget = Record<Cap, Spending> & { scope: string; name: string; within?: Budget[] };

interface Box {
  id: string;
  name: string | null;
  state: string;
  stop?: string;
  reason: string | null;
  detail: string | null;
  image: string;
  isolation: string;
  emulated?: boolean;
  profile: string;
  session: string;
  workflow: string;
  principal: string;
  parent?: string | null;
  family?: string;
  project?: string;
  at_home?: boolean;
  root: boolean;
  labels: Record<string, string>;
  warnings: string[];
  limits: { cpus: number; memory: number; disk: number; pids: number };
  usage: { memory?: number; peak_memory?: number; cpu_ms?: number; pids?: number; disk?: number };
  usage_by_guest?: string[];
  spending?: { usd: number; caps: Partial<Record<Cap, Spending>> };
  mounts: { source?: string; target: ApiText; live: boolean; writable: boolean }[];
  enforced: Record<string, string | boolean>;
  network: {
    allow: { rule: string; origin: string }[];
    secrets: { name: string; hosts: string[]; source: string }[];
    bytes_up: number;
    bytes_down: number;
  };
  created_at: string;
  expires_at: string | null;
  ended_at: string | null;
}

interface Sample {
  time: string;
  cpu_ms: number | null;
  memory: number | null;
}

interface HutchEvent {
  seq: number;
  time: string;
  type: string;
  source: "host" | "guest";
  box: string;
  session: string;
  workflow: string;
  data: Record<string, any>;
}

interface Approval {
  id: string;
  kind: string;
  subject: string;
  arguments: unknown;
  box: string;
  box_name?: string | null;
  session: string;
  workflow: string;
  principal: string;
  on_behalf_of?: string | null;
  asked_at: string;
  expires_at: string;
}

interface Stop {
  id: string;
  kind: string;
  name: string;
  principal: string | null;
  freeze: boolean;
  reason: string | null;
  by: { principal: string };
  created_at: string;
  boxes?: unknown[];
  warnings?: string[];
}

interface CostRow {
  principal?: string;
  workflow?: string;
  profile?: string;
  boxes: number;
  successes: number;
  failures: number;
  infrastructure: number;
  unrated: number;
  success_rate: number | null;
  model_usd: number;
  tools_usd: number;
  box_usd: number;
  total_usd: number;
  usd_per_success: number | null;
}

interface Entry {
  name: ApiText;
  type: "file" | "directory" | "symlink" | "other";
  mode: string;
  size: number;
  modified_at: string;
  target?: ApiText;
  target_type?: string;
}

interface Process {
  id: number;
  tag?: string;
  tty: boolean;
}

interface Policy {
  ask: { rule: string; origin: string }[];
  drive?: { read: string[]; write: string[] };
  /** Layers, all of which must allow a call. */
  tools?: Record<string, string | { action?: string; args?: unknown }>[];
}
