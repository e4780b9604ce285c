import { isUnreachable, isUnsupported, path } from "../lib/api.js";
import { h, redraw, valueOf } from "../lib/dom.js";
import { isStuck, sum } from "../lib/fleet.js";
import { counted, duration, number } from "../lib/format.js";
import { amend, href } from "../lib/route.js";
import { pauseButton } from "../ui/actions.js";
import { chart, latest, plot } from "../ui/chart.js";
import { noQueues, titled } from "../ui/listing.js";
import { badge, button, card, code, count, empty, listHref, loaded, sentence, table, unknown } from "../ui/parts.js";

/** @import { View } from "../lib/dom.js" */
/** @import { Queue, State } from "../lib/types.js" */
/** @import { Context } from "../main.js" */
/** @import { Column } from "../ui/parts.js" */
/** @typedef {State | "name" | "oldest_wait_seconds" | "workers"} SortKey */

/** @param {Queue} queue */
function wait({ oldest_wait_seconds: seconds, ready }) {
  if (ready === 0) return h("span.muted", {}, "none");
  if (seconds === null) return unknown();
  return h("strong", { class: seconds >= 600 ? "bad" : seconds >= 60 && "warn" }, duration(seconds));
}

/**
 * @param {Queue[]} queues
 * @param {SortKey} key
 */
function sorted(queues, key) {
  // What is unknown goes above what is known to be nothing.
  const weight = (/** @type {Queue} */ queue) => (key === "name" ? 0 : (queue[key] ?? Number.MIN_VALUE));
  return queues.toSorted((a, b) => weight(b) - weight(a) || a.name.localeCompare(b.name, "en", { numeric: true }));
}

/** @param {Queue[]} queues */
function totals(queues) {
  /** @type {(title: string, value: View, note: View) => View} */
  const tile = (title, value, note) => h("div", {}, h("dt", {}, title), h("dd", {}, value), h("dd", {}, h("small", {}, note)));
  /** @type {(key: "oldest_wait_seconds" | State, note: string) => string} */
  const caveat = (key, note) => {
    const missing = queues.filter((queue) => queue[key] === null).length;
    return missing ? `unknown for ${counted(missing, "queue")}` : note;
  };
  // An empty queue must not answer "none" for one whose wait is unknown.
  const [slowest = queues[0]] = sorted(queues.filter((queue) => queue.ready !== 0), "oldest_wait_seconds");
  const tiles = /** @type {State[]} */ (["ready", "delayed", "running", "dead"]).map((state) => {
    const known = queues.map((queue) => queue[state]).filter((n) => n !== null);
    const value = known.length ? h("span", { class: state === "dead" && sum(known) > 0 && "bad" }, number(sum(known))) : unknown();
    const holding = known.filter(Boolean).length;
    return tile(titled(state), value, caveat(state, holding ? `in ${counted(holding, "queue")}` : "in any queue"));
  });
  const where = slowest.ready ? `in ${slowest.name}` : "no job is waiting";
  return h("dl.card.tiles", {}, tile("Oldest wait", wait(slowest), caveat("oldest_wait_seconds", where)), tiles);
}

/** @param {Context} context */
export function overviewPage({ fleet, params }) {
  let search = params.search ?? "";
  let sort = /** @type {SortKey} */ (params.sort ?? "oldest_wait_seconds");
  /** @type {Map<string, number>} */
  let places = new Map();

  /** @param {{search?: string, sort?: SortKey}} changes */
  function set(changes) {
    ({ search, sort } = { search, sort, ...changes });
    places.clear();
    amend(changes);
    redraw();
  }

  /**
   * Rows keep their places under the pointer or the focus, so a click hits the queue meant.
   * @param {Queue[]} queues
   */
  function arrange(queues) {
    const rows = sorted(queues, sort);
    if (places.size > 0 && document.querySelector("tbody:hover, tbody:focus-within")) {
      return rows.sort((a, b) => (places.get(a.name) ?? rows.length) - (places.get(b.name) ?? rows.length));
    }
    places = new Map(rows.map((queue, i) => [queue.name, i]));
    return rows;
  }

  /** @type {(key: SortKey, title: string, classes: string, cell: (queue: Queue) => View) => Column<Queue>} */
  const sortable = (key, title, classes, cell) => ({
    title: button(title, () => set({ sort: key })),
    head: { "aria-sort": sort === key && (key === "name" ? "ascending" : "descending") },
    class: classes,
    cell,
  });

  /** @type {(state: State, classes: string) => Column<Queue>} */
  const countColumn = (state, classes) =>
    sortable(state, titled(state), `number ${classes}`, (queue) =>
      h("a", { href: listHref(queue.name, state), class: state === "dead" && queue.dead ? "bad" : "plain" }, count(queue[state])),
    );

  /** @type {(outcome: "done" | "failed", tone: string) => Column<Queue>} */
  const rateColumn = (outcome, tone) => ({
    title: titled(outcome),
    class: "number tight wide-only",
    cell(queue) {
      if (fleet.hosts.error || queue.error || queue.no_state) return unknown();
      const points = fleet.rates(outcome, [queue.name], 30);
      const active = points.some((point) => point.rate);
      const spark = active && plot([{ label: outcome, tone, points }], `${outcome} in the last minute`);
      return h("div.row.spark", { class: !active && "muted" }, spark, h("span", {}, latest(points)));
    },
  });

  /** @param {Queue} queue */
  const name = (queue) =>
    h(
      "div.row.queue",
      {},
      h("a.strong.name", { href: listHref(queue.name), title: `${queue.name}, on backend ${queue.backend}` }, queue.name),
      queue.error ? badge("unreachable") : queue.paused ? badge("paused") : queue.workers === 0 && !!queue.ready && badge("no workers"),
    );

  /** @param {Queue[]} queues */
  function queueTable(queues) {
    if (queues.length === 0) return empty("No queue matches", "Change the filter, or clear it.");
    const columns = [
      sortable("name", "Queue", "", name),
      sortable("oldest_wait_seconds", "Oldest wait", "number", wait),
      countColumn("ready", ""),
      countColumn("delayed", "wide-only"),
      countColumn("running", "wide-only"),
      countColumn("dead", ""),
      sortable("workers", "Workers", "number wide-only", (queue) => count(queue.workers)),
      rateColumn("done", "good"),
      rateColumn("failed", "warn"),
      { title: h("span.unseen", {}, "Actions"), class: "number tight", cell: (/** @type {Queue} */ q) => pauseButton(path("queues", q.name), q) },
    ];
    return table(columns, arrange(queues), (queue) => ({ key: queue.name }));
  }

  /** @param {Queue[]} queues */
  function charts(queues) {
    const names = queues.filter((queue) => !queue.no_state).map((queue) => queue.name);
    /** @type {(label: "done" | "failed" | "dead", tone: string) => import("../ui/chart.js").Series} */
    const series = (label, tone) => ({ label, tone, points: fleet.rates(label, names) });
    const { error } = fleet.hosts;
    const instead =
      names.length === 0 || isUnsupported(error)
        ? empty("This backend cannot answer", "Rates come from the registry of hosts, which needs a ", code("state"), " backend.")
        : error && !isUnreachable(error) && empty("This could not be loaded", sentence(error.message));
    const left = queues.length - names.length;
    const note = names.length > 0 && left > 0 && h("small", {}, `unknown for ${counted(left, "queue")}`);
    return h(
      "div.pair",
      {},
      chart("Throughput", [series("done", "good")], note, instead),
      chart("Failures", [series("failed", "warn"), series("dead", "bad")], note, instead),
    );
  }

  function hostWarning() {
    const troubled = (fleet.hosts.value ?? []).filter((host) => host.stale || isStuck(host)).length;
    const link = h("a", { href: href("workers", { only: "trouble" }) }, "See the workers");
    return troubled > 0 && h("p.notice.warn", {}, `${counted(troubled, "host")} ${troubled > 1 ? "are" : "is"} stale or stuck. `, link);
  }

  return () =>
    loaded(fleet.queues, (all) => {
      if (all.length === 0) return noQueues();
      const queues = all.filter((queue) => queue.name.toLowerCase().includes(search.trim().toLowerCase()));
      const oninput = (/** @type {Event} */ event) => set({ search: valueOf(event) });
      return [
        h("h1.unseen", {}, "Overview"),
        hostWarning(),
        totals(queues.length ? queues : all),
        charts(queues.length ? queues : all),
        card(
          ["Queues", h("small", {}, search ? `${queues.length} of ${all.length}` : all.length)],
          h("input", { type: "search", value: search, placeholder: "Filter queues", "aria-label": "Filter queues", oninput }),
          queueTable(queues),
        ),
      ];
    });
}
