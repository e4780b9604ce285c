// Retrying and deleting dead jobs. The count yields selections, which identify the jobs.
// After confirmation each is changed by a request of its own, so stopping between two
// requests leaves an exact total.

import { callLong, path } from "../lib/api.js";
import { h, valueOf } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { openDialog, tell } from "./actions.js";
import { visible } from "./bytes.js";
import { button, select, sentence } from "./parts.js";

/** @import { Selection, Tally } from "../lib/types.js" */
/** @typedef {{id?: string[], error?: string, error_group?: string, kind?: string, older_than?: string, newer_than?: string}} Filter */

const verbs = {
  retry: { label: "Retry", past: "Retried", effect: "Each runs again from attempt 1." },
  delete: { label: "Delete", past: "Deleted", effect: "This cannot be undone." },
};

/** @type {[seconds: string, label: string][]} */
const spreads = [["", "All at once"], ["60", "Over a minute"], ["600", "Over 10 minutes"], ["3600", "Over an hour"]];

/**
 * @param {Filter} filter
 * @param {string} [groupLabel]
 */
function describe({ error, error_group, kind, older_than, newer_than }, groupLabel) {
  return [
    error_group && ` from the error group “${visible(groupLabel ?? error_group)}”`,
    kind && ` of kind “${kind}”`,
    older_than && ` that died over ${older_than} ago`,
    newer_than && ` that died in the last ${newer_than}`,
    error && ` with “${error.length > 200 ? error.slice(0, 200) + "…" : error}” in the last error`,
  ];
}

/** @type {(a: Tally, b: Tally) => Tally} */
const addTotals = (a, b) => ({ selected: a.selected + b.selected, changed: a.changed + b.changed, moved: a.moved + b.moved, blocked: a.blocked + b.blocked });

/**
 * @param {keyof typeof verbs} verb
 * @param {string} queue
 * @param {Filter} filter
 * @param {AbortSignal} page
 * @param {(changed: number) => void} finished is called if anything may have changed
 * @param {string} [groupLabel] names filter.error_group in the confirmation
 */
export async function changeDead(verb, queue, filter, page, finished, groupLabel) {
  const { label, past, effect } = verbs[verb];
  const dialog = openDialog(`${label} dead jobs`, page);
  /** @type {Selection[]} */
  const selections = [];
  let total = 0;
  let spread = "";

  /** Returns the part of the spread that jobCount jobs take, or false if that is 0. */
  function formatSpread(/** @type {number} */ jobCount) {
    const milliseconds = Math.round((1000 * Number(spread) * jobCount) / total);
    return milliseconds > 0 && `${milliseconds}ms`;
  }

  async function run() {
    let totals = { selected: 0, changed: 0, moved: 0, blocked: 0 };
    const showProgress = () => {
      const bar = h("progress", { max: total, value: totals.selected, "aria-label": "Progress" });
      if (!dialog.signal.aborted) dialog.show([h("p", {}, `${past} ${number(totals.changed)} of ${number(total)}…`), bar], "Stop");
    };
    showProgress();
    try {
      for (const { selection, count } of selections) {
        if (dialog.signal.aborted) break;
        const before = totals;
        const params = { delay: formatSpread(before.selected), spread: formatSpread(count) };
        const addProgress = (/** @type {Tally} */ part) => {
          totals = addTotals(before, part);
          showProgress();
        };
        // The request has no signal: aborting it would lose its count.
        await callLong("POST", path("queues", queue, "dead", verb), params, undefined, addProgress, { body: JSON.stringify({ selection }) });
      }
      tell(totals.changed === total ? "good" : "warn", [
        totals.selected < total ? `Stopped. ${past} ${counted(totals.changed, "job")} of ${number(total)}.` : `${past} ${counted(totals.changed, "job")}.`,
        totals.moved > 0 && ` Skipped ${counted(totals.moved, "job")} that another process modified concurrently.`,
        totals.blocked > 0 && ` ${number(totals.blocked)} stay dead, since an unfinished job has the same unique key.`,
      ]);
    } catch (error) {
      tell("bad", `${sentence(/** @type {Error} */ (error).message)} ${past} at least ${counted(totals.changed, "job")} of ${number(total)}.`);
    }
    dialog.close();
    finished(totals.changed);
  }

  const showCount = (/** @type {{selected: number}} */ { selected }) => dialog.show(h("p", {}, `Counting: ${number(selected)} so far…`), "Go back");
  showCount({ selected: 0 });
  try {
    const onSelection = (/** @type {Selection} */ selection) => selections.push(selection);
    total = (await callLong("GET", path("queues", queue, "dead", "selections"), filter, dialog.signal, showCount, { onSelection })).selected;
  } catch (error) {
    return dialog.show(h("p.bad", {}, sentence(/** @type {Error} */ (error).message)), "Go back");
  }
  if (total === 0) return dialog.show(h("p", {}, "No dead job matches."), "Go back");
  const pace = select(spreads, spread, { onchange: (event) => (spread = valueOf(event)) });
  dialog.show(
    [
      h("p", {}, `${label} `, h("strong", {}, counted(total, "job")), ` in ${queue}`, describe(filter, groupLabel), `? ${effect}`),
      verb === "retry" && total > 1 && h("label.field", {}, "Make them due", pace),
    ],
    "Go back",
    button(`${label} ${counted(total, "job")}`, run, { class: verb === "delete" ? "primary danger" : "primary" }),
  );
}
