// What the lists of jobs and of dead jobs share.

import { call, path } from "../lib/api.js";
import { h, submitted, valueOf } from "../lib/dom.js";
import { compact, counted, number, size } from "../lib/format.js";
import { href } from "../lib/route.js";
import { bytesOf, visible } from "./bytes.js";
import { badge, empty, heading, jobLink, listHref, loaded, select, time } from "./parts.js";

/** @import { View } from "../lib/dom.js" */
/** @import { Params } from "../lib/route.js" */
/** @import { Job, JobPage, JobTime, State } from "../lib/types.js" */
/** @import { Context } from "../main.js" */
/** @import { Column } from "./parts.js" */

/** @type {State[]} */
export const states = ["ready", "delayed", "running", "done", "dead"];

/**
 * Loads a page, going on past the empty ones of a search that finds little.
 * @param {string} queue
 * @param {"jobs" | "dead"} list
 * @param {Params} filter
 * @param {AbortSignal} signal
 */
export async function loadJobs(queue, list, filter, signal) {
  const giveUp = Date.now() + 1000;
  for (let params = { ...filter, limit: 50, brief: "true" }; ; ) {
    /** @type {JobPage} */
    const page = await call("GET", path("queues", queue, list), { params, signal, jobDepth: 3 });
    if (page.jobs.length > 0 || !page.cursor || Date.now() > giveUp) return page;
    Object.assign(params, { cursor: page.cursor });
  }
}

/**
 * Stands in for a list whose address names no queue, until it can move to the fullest.
 * @param {Context} context
 * @param {State} state
 */
export const chooseQueue = ({ fleet }, state) => () =>
  loaded(fleet.queues, (queues) => {
    const [fullest] = queues.toSorted((a, b) => (b[state] ?? 0) - (a[state] ?? 0));
    if (!fullest) return noQueues();
    location.replace(listHref(fullest.name, state));
  });

export const noQueues = () => empty("No queues", "Add a queue block to the configuration, and reload the host.");

/**
 * The title, with the choice of queue and the search for an id.
 * @param {Context} context
 * @param {string} queue
 * @param {State} state
 */
export function listHeading({ fleet }, queue, state) {
  const queues = fleet.queues.value ?? [];
  /** @type {[string, string][]} */
  const choices = queues.map((q) => [q.name, state === "dead" && q.dead ? `${q.name} (${compact(q.dead)})` : q.name]);
  const onchange = (/** @type {Event} */ event) => (location.hash = listHref(valueOf(event), state));
  const onsubmit = (/** @type {Event} */ event) => (location.hash = href("job", { queue, id: submitted(event).id }));
  return heading(
    [
      state === "dead" ? "Dead jobs" : "Jobs",
      queues.length > 0 && select(choices, queue, { id: "queue", "aria-label": "Queue", onchange }),
      fleet.queue(queue)?.paused && badge("paused"),
    ],
    h("form.row", { onsubmit }, h("input", { name: "id", required: true, placeholder: "Job id", "aria-label": "Job id" }), h("button", {}, "Open")),
  );
}

/**
 * @param {Context} context
 * @param {string} queue
 * @param {State} current
 */
export function stateTabs({ fleet }, queue, current) {
  const counts = fleet.queue(queue);
  const tabs = states.map((state) => {
    const n = counts?.[state];
    const props = { id: `tab-${state}`, href: listHref(queue, state), "aria-current": state === current && "page" };
    return h("a", props, titled(state), n != null && h("span.badge", { title: number(n) }, compact(n)));
  });
  return h("nav.tabs", { "aria-label": "States" }, tabs);
}

/** @param {string} word */
export const titled = (word) => word[0].toUpperCase() + word.slice(1);

/**
 * @param {Context} context
 * @param {Params} kept what stays in the address whatever the filter
 * @param {...View} more further fields
 */
export function filterForm({ page, params }, kept, ...more) {
  const onsubmit = (/** @type {Event} */ event) => (location.hash = href(page, { ...kept, ...submitted(event) }));
  /** @type {(name: string, label: string) => View} */
  const field = (name, label) =>
    h("input", { type: "search", id: `filter-${name}`, name, value: params[name] ?? "", placeholder: label, "aria-label": label });
  return h(
    "form.filter.row",
    { role: "search", onsubmit },
    field("error", "Error contains"),
    field("kind", "Kind"),
    more,
    h("button", { id: "filter" }, "Filter"),
    hasFilter(params) && h("a", { href: href(page, kept) }, "Clear"),
  );
}

/** @param {Job} job */
function preview(job) {
  const bytes = bytesOf(job, "payload");
  if (bytes && bytes.form !== "binary") return h("code.muted", {}, visible(bytes.data));
  if (bytes) return h("span.muted", {}, `binary, ${size(job.payload_bytes ?? 0)}`);
  return h("span.muted", {}, job.unreadable ? "unreadable" : job.body_dropped ? "not kept" : "empty");
}

/**
 * @param {{cause: string, error: string} | undefined} failure
 * @param {string} [headline]
 */
export const failureLine = (failure, headline) =>
  failure && [badge(failure.cause), " ", h("span", { title: failure.error }, visible(headline ?? failure.error))];

/** @param {Context["params"]} params */
export const hasFilter = ({ error, error_group, kind, died }) => Boolean(error || error_group || kind || died);

/**
 * The stored count leaves out a run until it has ended.
 * @param {Job} job
 */
export const attemptsBegun = (job) => job.attempts + (job.state === "running" ? 1 : 0);

/** @type {Record<State, [string, JobTime]>} */
const moments = {
  ready: ["Ready", "ready_since"],
  delayed: ["Due", "at"],
  running: ["Lease ends", "lease_ends"],
  done: ["Finished", "finished"],
  dead: ["Died", "died"],
};

/**
 * @param {Job[]} jobs
 * @param {State} state
 * @returns {(Column<Job> | false)[]}
 */
export function jobColumns(jobs, state) {
  const [title, moment] = moments[state];
  const failed = jobs.some((job) => job.errors);
  return [
    { title: "Job", cell: (job) => jobLink(job.queue, job.id) },
    jobs.some((job) => job.kind) && { title: "Kind", class: "wide-only", cell: (job) => h("span.name", {}, job.kind) },
    failed && { title: "Last error", class: "fill", cell: (job) => failureLine(job.errors?.at(-1), job.headline) },
    { title: "Payload", class: failed ? "fill minor wide-only" : "fill", cell: preview },
    { title: "Attempts", class: "number wide-only", cell: attemptsBegun },
    { title, class: state === "dead" ? "number wide-only" : "number", cell: (job) => time(job[moment]) },
  ];
}

/**
 * @param {Context} context
 * @param {JobPage} jobs
 * @param {View} none what to say if the whole list is empty
 */
export function pager({ page, params }, { jobs, cursor }, none) {
  const first = params.cursor && h("a.button", { href: href(page, { ...params, cursor: undefined }) }, "First page");
  const next = cursor && h("a.button", { id: "next", href: href(page, { ...params, cursor }) }, jobs.length ? "Next page" : "Search further");
  if (jobs.length > 0 || first || next) {
    const shown = jobs.length ? `${counted(jobs.length, "job")} shown` : cursor ? "No match among the jobs read so far" : "No more jobs";
    return h("div.foot.row.spread", {}, shown, h("div.row", {}, first, next));
  }
  return hasFilter(params) ? empty("No job matches", "Change the filter, or clear it.") : none;
}
