// What src/dashboard/ sends, and what the page's files share.

type Child = Node | string | number | false | null | undefined | Child[];
type Status = "pending" | "running" | "awaiting_approval" | "done" | "blocked" | "skipped";

interface Usage {
  input_tokens: number;
  cached_tokens: number;
  output_tokens: number;
  cost_usd: number | null;
}
interface Span {
  task: string;
  lane: number;
  stage: "agent" | "checks" | "review" | "limit";
  from: number;
  to: number | null;
}
interface Row {
  id: string;
  title: string;
  status: Status;
  attempts: number;
  cost_usd: number | null;
  doing?: Span;
  held?: { id: string; command: string; rule: string; until: string };
}
interface Concern {
  task: string | null;
  subject: string;
  is_blocking: boolean;
  text: string;
  commands: string[];
}
interface Told {
  number: number;
  time: string;
  task: string | null;
  kind: string;
  text: string;
}
interface Pulse {
  after: number;
  stamp: string;
  is_stale: boolean;
  news: Told[];
  steps: Told[];
}
interface Page {
  start: number;
  end: number;
  size: number;
  text: string;
  parts: number;
}
interface Spent {
  time: number;
  task: string;
  usage: Usage;
}
interface Timeline {
  run: Run;
  spans: Span[];
  spending: Spent[];
}

interface Run {
  number: number;
  branch: string;
  engine: string;
  workers: number;
  started: number;
  ended: number;
  outcome: "done" | "blocked" | "failed" | "stopped" | "interrupted" | null;
  landed: number;
  blocked: number;
  usage: Usage;
}

interface Board {
  project: string;
  task_file: string;
  branch: string | null;
  last_run: string;
  is_running: boolean;
  why_off: string | null;
  time: number;
  usage: Usage;
  unpriced_tasks: number;
  attention: Concern[];
  outlook: { critical_path: number[]; tasks_left: number; seconds_left: number | null };
  runs: Run[];
  limits: Span[];
  tasks: Row[];
  prerequisites: number[][];
  order: number[];
}

interface Dossier {
  id: string;
  title: string;
  description: string;
  status: Status;
  depends_on: string[];
  commit: string | null;
  reason: string | null;
  kept: string | null;
  criteria: { text: string; met: boolean | null; evidence: string }[];
  usage: Usage;
}

interface Evidence {
  checks: { name: string; command: string; grade: string; detail: string; log: string | null }[];
  findings: { path: string; message: string }[];
  flaky: string[];
  screenshots: string[];
  warnings: string[];
}

/** The events that the page looks into. */
type Entry = { number: number; time: string } & (
  | { type: "attempt_started"; role: string; attempt: number }
  | { type: "agent_finished"; work: { summary: string }; usage: Usage }
  | ({ type: "checked" } & Evidence)
  | { type: "reviewed"; review: { passed: boolean; summary: string; findings: string[] } | null }
  | { type: "attempt_failed"; reason: string; evidence: string }
  | { type: "review_started" }
  | { type: "approval_needed" }
  | { type: "task_landed" }
);

interface Finding {
  scanner: string;
  rule: string;
  severity: "low" | "medium" | "high" | "critical";
  status: "new" | "existing" | "false_positive";
  path: string;
  line: number | null;
  message: string;
  hint: string;
}

interface Findings {
  subject: string;
  report: { findings: Finding[]; scanners: { name: string; status: string; detail: string }[] };
  stopped: { task: string | null; time: string; detail: string }[];
}
