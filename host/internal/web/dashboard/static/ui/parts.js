// Small pieces that several pages show.

import { isUnreachable, isUnsupported } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { absolute, number, relative } from "../lib/format.js";
import { href } from "../lib/route.js";

/** @import { Props, View } from "../lib/dom.js" */
/** @import { Live } from "../lib/live.js" */

/**
 * @param {View} label
 * @param {(event: Event) => void} onclick
 * @param {Props} [props]
 */
export const button = (label, onclick, props) => h("button", { type: "button", onclick, ...props }, label);

/**
 * @param {View} title
 * @param {...View} tools
 */
export const heading = (title, ...tools) => h("div.row.spread", {}, h("h1.row", {}, title), h("div.row", {}, tools));

/**
 * @param {View} title
 * @param {View} tools
 * @param {...View} body
 */
export const card = (title, tools, ...body) =>
  h("section.card", {}, h("header.row.spread", {}, h("h2.row", {}, title), h("div.row", {}, tools)), body);

/** @type {Record<string, string[]>} */
const tones = {
  good: ["done", "working", "active"],
  info: ["running", "ready"],
  warn: ["paused", "draining", "delayed", "timeout", "memory", "lost", "no workers"],
  bad: ["dead", "stale", "stuck", "refused", "unreachable", "error", "crash", "signature", "unreadable"],
};

/** @param {string} word a state or a cause */
export const badge = (word) => h("span.badge", { class: Object.keys(tones).find((tone) => tones[tone].includes(word)) }, word);

export const unknown = () => h("span.unknown", { title: "The backend cannot tell" }, "unknown");

/** @param {number | null} n */
export const count = (n) => (n === null ? unknown() : h("span", { class: !n && "muted" }, number(n)));

/** @param {string | undefined} at */
export const time = (at) => at && h("time", { datetime: at, title: absolute(at) }, relative(at));

/**
 * @param {string} queue
 * @param {string} id
 */
export const jobLink = (queue, id) => h("a.mono.name", { href: href("job", { queue, id }), title: id }, id);

/**
 * @param {string} queue
 * @param {string} [state]
 */
export const listHref = (queue, state) => (state === "dead" ? href("dead", { queue }) : href("jobs", { queue, state }));

/**
 * @param {string} title
 * @param {...View} advice
 */
export const empty = (title, ...advice) => h("div.empty", {}, h("strong", {}, title), h("p", {}, advice));

/** @param {string} text */
export const code = (text) => h("code", {}, text);

/** @param {string} message an error's, which starts in lower case */
export const sentence = (message) => `${message.charAt(0).toUpperCase()}${message.slice(1)}.`;

/**
 * Shows live data, or why there is none. The frame tells of an unreachable host.
 * @template T
 * @param {Live<T>} data
 * @param {(value: T) => View} show
 * @returns {View}
 */
export function loaded({ value, error }, show) {
  if (value !== undefined) {
    return [error && !isUnreachable(error) && h("p.notice.bad", {}, `This is out of date: ${error.message}.`), show(value)];
  }
  if (!error) return h("p.empty", { "aria-busy": "true" }, "Loading…");
  return empty(isUnsupported(error) ? "This backend cannot answer" : "This could not be loaded", sentence(error.message));
}

/**
 * @template Row
 * @typedef {{title: View, cell: (row: Row) => View, class?: string, head?: Props}} Column
 */

/**
 * @template Row
 * @param {(Column<Row> | false)[]} columns
 * @param {Row[]} rows
 * @param {(row: Row) => Props} rowProps which must give a key
 */
export function table(columns, rows, rowProps) {
  const shown = columns.filter((column) => column !== false);
  const head = shown.map((column) => h("th", { scope: "col", class: column.class, ...column.head }, column.title));
  const body = rows.map((row) => h("tr", rowProps(row), shown.map((column) => h("td", { class: column.class }, column.cell(row)))));
  return h("div.scroll", {}, h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)));
}

/**
 * @param {[value: string, label: string][]} choices
 * @param {string | undefined} chosen
 * @param {Props} props
 */
export const select = (choices, chosen, props) =>
  h("select", { value: chosen ?? "", ...props }, choices.map(([value, label]) => h("option", { key: value, value }, label)));
