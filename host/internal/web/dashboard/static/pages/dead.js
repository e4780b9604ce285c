// The list of dead jobs is a snapshot. Rows must not shift under a selection, and on
// a backend that is browsed by claiming, each listing ends the one before.

import { h, redraw } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { amend } from "../lib/route.js";
import { changeDead } from "../ui/bulk.js";
import { errorGroups } from "../ui/groups.js";
import { chooseQueue, filterForm, hasFilter, jobColumns, listHeading, loadJobs, pager, stateTabs } from "../ui/listing.js";
import { button, card, code, empty, loaded, select, table } from "../ui/parts.js";

/** @import { Job, JobPage } from "../lib/types.js" */
/** @import { Context } from "../main.js" */
/** @import { Filter } from "../ui/bulk.js" */
/** @import { Column } from "../ui/parts.js" */

/** @type {[string, string][]} */
const ages = [
  ["", "Died at any time"],
  ["within-1h", "In the last hour"],
  ["within-1d", "In the last day"],
  ["over-1d", "Over a day ago"],
  ["over-7d", "Over a week ago"],
];

/** @param {Context} context */
export function deadPage(context) {
  const { signal, fleet, params } = context;
  const { queue, error, error_group, kind, died, cursor } = params;
  if (!queue) return chooseQueue(context, "dead");

  const [side, age] = died?.split("-") ?? [];
  /** @type {Filter} */
  const filter = { error, error_group, kind, [side === "over" ? "older_than" : "newer_than"]: age };
  const groups = errorGroups(context, queue, filter);
  /** @type {Set<string>} */
  const selected = new Set();
  /** @type {number | null | undefined} */
  let countAtLoad;

  const page = live(
    signal,
    async () => {
      const page = await loadJobs(queue, "dead", { ...filter, cursor, reverse: "true" }, signal);
      if (!cursor && (page.jobs.length > 0 || page.cursor)) groups.start();
      return page;
    },
    { held: () => true },
  );

  function reload() {
    if (signal.aborted) return;
    amend({ cursor: undefined });
    context.reopen();
  }

  /** Tells of a change in the count, as first read after the list. */
  function news() {
    const dead = fleet.queue(queue)?.dead;
    if (page.loaded && (fleet.queues.loaded ?? 0) > page.loaded) countAtLoad ??= dead;
    return countAtLoad != null && dead != null && dead !== countAtLoad && h("small", {}, "The dead jobs have changed");
  }

  /**
   * @param {string[]} ids
   * @param {string} label
   */
  function checkbox(ids, label) {
    const checked = ids.every((id) => selected.has(id));
    const onchange = () => {
      ids.forEach((id) => (checked ? selected.delete(id) : selected.add(id)));
      redraw();
    };
    return h("input", { type: "checkbox", "aria-label": label, checked, indeterminate: !checked && ids.some((id) => selected.has(id)), onchange });
  }

  /** @param {Job[]} jobs */
  function jobTable(jobs) {
    /** @type {Column<Job>} */
    const choice = {
      title: checkbox(jobs.map((job) => job.id), "Select all on this page"),
      class: "tight",
      cell: (job) => checkbox([job.id], `Select ${job.id}`),
    };
    return table([choice, ...jobColumns(jobs, "dead")], jobs, (job) => ({ key: job.id, class: selected.has(job.id) && "selected" }));
  }

  const tools = () => {
    const which = selected.size ? `${selected.size} selected` : hasFilter(params) ? "all matching" : "all";
    const target = selected.size ? { id: [...selected] } : filter;
    const disabled = !page.value?.jobs.length && !page.value?.cursor;
    return [
      news(),
      button("Refresh", reload, { id: "refresh" }),
      button(`Retry ${which}`, () => changeDead("retry", queue, target, signal, reload, groups.getGroupLabel()), { disabled }),
      button(`Delete ${which}`, () => changeDead("delete", queue, target, signal, reload, groups.getGroupLabel()), { disabled, class: "danger" }),
    ];
  };

  const groupField = () =>
    error_group && [
      h("input", { type: "hidden", name: "error_group", value: error_group }),
      h("span.badge", {}, "Error group ", code(error_group)),
    ];

  /** @param {JobPage} page */
  const list = (page) => [
    page.jobs.length > 0 && jobTable(page.jobs),
    pager(context, page, empty("No dead jobs", "A job that is cancelled or runs out of attempts waits here, to be retried or deleted.")),
  ];

  return () => [
    listHeading(context, queue, "dead"),
    h(
      "section.card",
      {},
      stateTabs(context, queue, "dead"),
      filterForm(context, { queue }, select(ages, died, { name: "died", "aria-label": "Time of death" }), groupField()),
    ),
    !cursor && Boolean(page.value?.jobs.length || page.value?.cursor) && groups.view(),
    h("div", { id: "dead-jobs" }, card(["Jobs", !fleet.queue(queue)?.no_state && h("small", {}, "newest first")], tools(), loaded(page, list))),
  ];
}
