// Dead jobs, grouped by their last error.

import { callLong, path } from "../lib/api.js";
import { h, redraw } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { href } from "../lib/route.js";
import { visible } from "./bytes.js";
import { failureLine } from "./listing.js";
import { button, card, loaded, table, time } from "./parts.js";

/** @import { Live } from "../lib/live.js" */
/** @import { Params } from "../lib/route.js" */
/** @import { Group, Summary } from "../lib/types.js" */
/** @import { Context } from "../main.js" */
/** @import { Filter } from "./bulk.js" */
/** @import { Column } from "./parts.js" */

const firstGroups = 5;
/** Opening the page groups no more jobs than this, however many are dead. */
const sample = 2000;

/**
 * @param {Context} context
 * @param {string} queue
 * @param {Filter} filter
 */
export function errorGroups({ fleet, params, signal }, queue, filter) {
  /** @type {Live<Summary>} */
  const summary = {};
  /** How many jobs have been read, while that is under way. */
  let read = /** @type {number | undefined} */ (undefined);
  let whole = false;
  let showAll = false;

  /** @param {Summary} summary */
  function groups({ groups, total, ungrouped }) {
    const link = (/** @type {Group} */ { error_group }) => href("dead", { ...params, error_group });
    const error = (/** @type {Group} */ group) => [
      h("a.plain", { href: link(group) }, failureLine(group, group.headline)),
      // The start of a multi-line example is not what its headline shows.
      group.example !== group.error && !group.example.trim().includes("\n") && h("small", { title: group.example }, "such as ", visible(group.example)),
    ];
    /** @type {Column<Group>[]} */
    const columns = [
      { title: "Jobs", class: "number tight", cell: (group) => h("strong", {}, number(group.count)) },
      { title: "Share", class: "tight wide-only", cell: (group) => h("progress.share", { max: total, value: group.count, "aria-label": "Share" }) },
      { title: "Last error", class: "fill major headline", cell: error },
      { title: "First", class: "number wide-only", cell: (group) => time(group.first) },
      { title: "Latest", class: "number wide-only", cell: (group) => time(group.last) },
    ];
    const toggle = () => {
      showAll = !showAll;
      redraw();
    };
    return [
      table(columns, showAll ? groups : groups.slice(0, firstGroups), (group) => ({ key: group.error_group })),
      groups.length > firstGroups && h("div.foot", {}, button(showAll ? "Show fewer" : `Show all ${number(groups.length)}`, toggle)),
      ungrouped > 0 && h("p.foot", {}, `${counted(ungrouped, "job")} with rarer errors are in no group.`),
    ];
  }

  /** @param {Params} bound */
  async function load(bound) {
    const report = (/** @type {Summary} */ { total }) => {
      read = total;
      redraw();
    };
    report({ total: 0, groups: [], ungrouped: 0 });
    try {
      const value = await callLong("GET", path("queues", queue, "dead", "summary"), { ...filter, ...bound }, signal, report);
      Object.assign(summary, { value, error: undefined });
      whole = value.total !== bound.limit;
    } catch (error) {
      summary.error = /** @type {Error} */ (error);
    }
    read = undefined;
    redraw();
  }

  function tools() {
    if (read !== undefined) return h("small", {}, `Grouping: ${counted(read, "job")} read…`);
    return whole ? !filter.error_group && h("small", {}, "Choose one to filter by it") : button("Group all", () => load({}));
  }

  return {
    start() {
      const dead = fleet.queue(queue)?.dead ?? Infinity;
      // The limit counts matches, so a search that finds few would read every job.
      if (dead <= sample || !(filter.error || filter.error_group || filter.kind)) void load({ limit: sample, reverse: "true" });
    },
    /** Returns the headline of the filter's error group, or its id until that is loaded. */
    getGroupLabel: () => filter.error_group && (summary.value?.groups[0]?.headline ?? filter.error_group),
    view() {
      const { value, error } = summary;
      const scope = value && h("small", {}, !whole && (fleet.queue(queue)?.no_state ? "a sample of " : "the newest "), counted(value.total, "job"));
      return h("div", { id: "groups" }, card(["By error", scope], tools(), (value || error) && loaded(summary, groups)));
    },
  };
}
