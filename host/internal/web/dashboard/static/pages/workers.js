import { h } from "../lib/dom.js";
import { isStuck, workersOf } from "../lib/fleet.js";
import { counted, duration, number, secondsSince, size } from "../lib/format.js";
import { href } from "../lib/route.js";
import { change } from "../ui/actions.js";
import { badge, button, card, code, empty, heading, jobLink, loaded, table, time, unknown } from "../ui/parts.js";

/** @import { Executor, Host, Worker } from "../lib/types.js" */
/** @import { Context } from "../main.js" */
/** @import { Column } from "../ui/parts.js" */

/** @type {Record<string, string | undefined>} */
const reasons = {
  max_jobs: "it reached max_jobs",
  max_age: "it reached max_age",
  max_idle: "it was idle for max_idle",
  max_memory: "it passed max_memory",
  kill_memory: "it was killed above kill_memory",
  retired: "the plugin asked, as it does after a panic",
  drain: "of a drain",
  crash: "it crashed",
  timeout: "its job timed out",
  aborted: "its job was stopped",
  lease: "a lease was about to end",
  protocol: "it broke the protocol",
  stalled: "it stopped answering",
};

/** @param {Host} host */
const inTrouble = (host) => host.stale || isStuck(host);

/**
 * Shows a worker's stuck job if it has one, and else its oldest.
 * @param {Worker} worker
 */
function currentJob({ jobs = [], running }) {
  const job = jobs.find((job) => job.stuck) ?? jobs.at(0);
  if (!job) return h("span.muted", {}, "idle");
  const more = running > 1 ? `, and ${running - 1} more` : "";
  const about = `${job.queue}, attempt ${job.attempt}, for ${duration(Math.trunc(secondsSince(job.started)))}${more}`;
  return [job.stuck && [badge("stuck"), " "], jobLink(job.queue, job.id), " ", h("span.muted", {}, about)];
}

/** @type {Column<Worker>[]} */
const columns = [
  { title: "Process", cell: (worker) => code(String(worker.pid)) },
  { title: "Memory", class: "number", cell: (worker) => (worker.memory ? size(worker.memory) : unknown()) },
  { title: "Age", class: "number", cell: (worker) => duration(Math.trunc(secondsSince(worker.started))) },
  { title: "Jobs done", class: "number", cell: (worker) => number(worker.jobs_done) },
  { title: "Current job", class: "fill", cell: currentJob },
];

/** @param {Executor} executor */
function executorSection({ name, queues, workers, max_workers, last_replaced, fault }) {
  const served = queues.length > 4 ? counted(queues.length, "queue") : queues.join(", ") || "its last jobs before a reload";
  const about = `${workers.length} of ${counted(max_workers, "process")}, for ${served}`;
  return h(
    "div.executor",
    { key: name },
    h(
      "div.row.spread",
      {},
      h("h3.row", {}, name, h("small", { title: queues.join(", ") }, about)),
      last_replaced && h("small", {}, "Last replaced because ", h("strong", {}, reasons[last_replaced] ?? `of ${last_replaced}`)),
    ),
    fault && h("p.notice.bad", {}, "Cannot start workers: ", fault),
    workers.length > 0 && table(columns, workers, (worker) => ({ key: worker.pid })),
  );
}

/** @param {Host} host */
function hostCard(host) {
  const about = `pid ${host.pid} on ${host.machine}, version ${host.version}`;
  const counts = `${number(host.done)} done, ${number(host.failed)} failed, ${number(host.dead)} dead`;
  const view = card(
    [host.name || host.id, badge(host.stale ? "stale" : host.state), isStuck(host) && badge("stuck"), h("small", {}, about)],
    h("small", {}, counts, " · started ", time(host.started)),
    host.stale && h("p.notice.bad", {}, "Last heard from ", time(host.seen), ". This is what it said then."),
    host.executors?.map(executorSection),
  );
  return h("div", { key: host.id }, view);
}

/** @param {Context} context */
export function workersPage({ fleet, params }) {
  const prune = () => change("workers/prune", (/** @type {{pruned: number}} */ { pruned }) => `Removed ${counted(pruned, "stale host")}.`);
  const none = params.only
    ? empty("No host is stale or stuck", "Every host is reporting, and no job is past its timeout.")
    : empty("No hosts", "Start one with ", code("hostler run"), ".");
  return () => {
    const all = fleet.hosts.value ?? [];
    const hosts = params.only ? all.filter(inTrouble) : all;
    const unlisted = fleet.queues.value?.filter((queue) => queue.no_state).length ?? 0;
    const total = `${counted(all.length, "host")}, ${counted(all.flatMap(workersOf).length, "plugin process")}`;
    return [
      heading(
        ["Workers", fleet.hosts.value && h("small", {}, total)],
        all.some((host) => host.stale) && button("Remove stale hosts", prune),
        h("a.button", { id: "only", href: href("workers", { only: !params.only && "trouble" }) }, params.only ? "Show all" : "Only stale or stuck"),
      ),
      fleet.hosts.value && unlisted > 0 && h("p.notice.warn", {}, `Hosts of ${counted(unlisted, "queue")} with no state backend may be missing.`),
      hosts.length > 0 ? loaded(fleet.hosts, () => hosts.map(hostCard)) : h("div.card", {}, loaded(fleet.hosts, () => none)),
    ];
  };
}
