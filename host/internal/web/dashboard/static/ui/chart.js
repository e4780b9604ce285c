// Rates over time. The drawing stretches to its box, so its labels are outside it.

import { h } from "../lib/dom.js";
import { clock, compact } from "../lib/format.js";
import { card } from "./parts.js";

/** @import { Point } from "../lib/fleet.js" */
/** @import { View } from "../lib/dom.js" */
/** @typedef {{label: string, tone: string, points: Point[]}} Series */

const shortestSpan = 30_000;

/**
 * Returns a round top for the scale, whose half is round too.
 * @param {Series[]} series
 */
function ceiling(series) {
  const peak = Math.max(1, ...series.flatMap((s) => s.points.map((point) => point.rate ?? 0)));
  const unit = 10 ** Math.floor(Math.log10(peak));
  return unit * ([1, 2, 3, 4, 6, 8].find((step) => step * unit >= peak) ?? 10);
}

/** @param {Point[]} points */
function span(points) {
  const end = points.at(-1)?.at ?? Date.now();
  return { start: Math.min(points.find((point) => point.rate !== null)?.at ?? end, end - shortestSpan), end };
}

/**
 * @param {Series[]} series
 * @param {string} label
 */
export function plot(series, label) {
  const top = ceiling(series);
  const { start, end } = span(series[0].points);
  const shapes = series.map(({ tone, points }) => {
    /** @type {string[][][]} */
    const runs = [[]];
    for (const { at, rate } of points) {
      if (rate === null) runs.push([]);
      else runs[runs.length - 1].push([(100 * (at - start)) / (end - start), 100 - (100 * rate) / top].map((n) => n.toFixed(2)));
    }
    const drawn = runs.filter((run) => run.length > 0);
    const line = drawn.map((run) => `M${run.join(" ")}`);
    const area = drawn.map((run, i) => `${line[i]}V100H${run[0][0]}Z`);
    return h("g", { class: tone }, h("path.area", { d: area.join("") }), h("path.line", { d: line.join("") }));
  });
  return h("svg.plot", { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label }, shapes);
}

/** @param {Point[]} points */
export function latest(points) {
  const rate = points.at(-1)?.rate;
  return rate == null ? "…" : `${compact(rate)}/s`;
}

/**
 * @param {string} title
 * @param {Series[]} series
 * @param {View} note
 * @param {View} instead is shown in place of the chart, if set
 */
export function chart(title, series, note, instead) {
  if (instead) return card(title, null, instead);
  const top = ceiling(series);
  const { start, end } = span(series[0].points);
  return card(
    [title, note],
    series.map((s) => h("span.legend", { class: s.tone }, h("span.muted", {}, `${s.label} `), h("strong", {}, latest(s.points)))),
    h(
      "div.chart",
      {},
      h("div.scale", {}, [top, top / 2, 0].map((n) => h("small", {}, compact(n)))),
      plot(series, `${title} in jobs a second, since this tab was opened`),
      h("div.times.row.spread", {}, [start, (start + end) / 2, end].map((at) => h("small", {}, clock(at)))),
    ),
  );
}
