import { h } from "../lib/dom.js";
import { live } from "../lib/live.js";
import { chooseQueue, filterForm, jobColumns, listHeading, loadJobs, pager, stateTabs, states } from "../ui/listing.js";
import { code, empty, loaded, table } from "../ui/parts.js";

/** @import { View } from "../lib/dom.js" */
/** @import { Context } from "../main.js" */

/** Rows that someone is about to click, or has selected text in, stay as they are. */
function inUse() {
  const selection = getSelection();
  const selecting = selection?.type === "Range" && selection.anchorNode?.parentElement?.closest("tbody");
  return Boolean(selecting || document.querySelector("tbody:hover, tbody:focus-within"));
}

/** @param {Context} context */
export function jobsPage(context) {
  const { queue, error, kind, cursor } = context.params;
  const state = states.find((state) => state === context.params.state) ?? "ready";
  if (!queue) return chooseQueue(context, state);

  const filter = { state, error, kind, cursor, reverse: state === "done" && "true" };
  const page = live(context.signal, () => loadJobs(queue, "jobs", filter, context.signal), {
    every: error || kind ? 10_000 : 2000,
    held: inUse,
  });

  /** @type {Record<string, View>} */
  const advice = {
    ready: ["Add one with ", code(`hostler enqueue ${queue} PAYLOAD`), "."],
    delayed: "Jobs wait here until they are due, or for their next attempt.",
    running: "If jobs are ready, check that the queue has workers and is not paused.",
    done: ["Set ", code("keep_done"), " on the queue to keep jobs after they succeed."],
  };

  return () => [
    listHeading(context, queue, state),
    h(
      "section.card",
      {},
      stateTabs(context, queue, state),
      filterForm(context, { queue, state }),
      loaded(page, (page) => [
        page.jobs.length > 0 && table(jobColumns(page.jobs, state), page.jobs, (job) => ({ key: job.id })),
        pager(context, page, empty(`No ${state} jobs`, advice[state])),
      ]),
    ),
  ];
}
