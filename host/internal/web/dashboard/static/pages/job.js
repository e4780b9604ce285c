import { call, hasCode, isUnsupported, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { absolute, clock, duration, relative } from "../lib/format.js";
import { live, refreshAll } from "../lib/live.js";
import { change, confirm } from "../ui/actions.js";
import { changeDead } from "../ui/bulk.js";
import { bytesCard, bytesOf, visible } from "../ui/bytes.js";
import { attemptsBegun } from "../ui/listing.js";
import { badge, button, card, code, empty, heading, listHref, loaded, time } from "../ui/parts.js";

/** @import { View } from "../lib/dom.js" */
/** @import { Job, JobTime } from "../lib/types.js" */
/** @import { Context } from "../main.js" */

/** @type {[JobTime, string][]} */
const moments = [
  ["enqueued", "Enqueued"],
  ["revived", "Retried"],
  ["at", "Due"],
  ["ready_since", "Ready since"],
  ["started", "Last started"],
  ["lease_ends", "Lease ends"],
  ["finished", "Finished"],
  ["died", "Died"],
  ["kept_until", "Kept until"],
  ["expires", "Expires"],
];

/** @param {[string, View][]} facts those that are unset are left out */
const factList = (facts) =>
  h("dl.facts", {}, facts.map(([name, value]) => !!value && h("div", { key: name }, h("dt", {}, name), h("dd", {}, value))));

/** @param {Job} job */
function details(job) {
  const limit = job.max_attempts === 0 ? ", with no limit" : job.max_attempts ? ` of ${job.max_attempts}` : "";
  const ran = job.started && job.finished && duration((Date.parse(job.finished) - Date.parse(job.started)) / 1000);
  /** @type {[string, View][]} */
  const times = moments.map(([key, label]) => [label, job[key] && [relative(job[key]), h("small", {}, absolute(job[key]))]]);
  return factList([
    ["Queue", h("a", { href: listHref(job.queue, job.state) }, job.queue)],
    ["Kind", job.kind],
    ["Attempts", `${attemptsBegun(job)}${limit}`],
    ["Lost leases", job.lost],
    ["Interruptions", job.interruptions],
    ["Host", job.host],
    ["Ran for", ran],
    ["Unique key", job.unique],
    ["Priority", job.priority],
    ["Timeout", job.timeout],
    ["Keep", job.keep],
    ["Backoff", job.backoff && Object.entries(job.backoff).map((entry) => entry.join(" ")).join(", ")],
    ...times,
  ]);
}

/** @param {Job} job */
function attempts(job) {
  /** @type {(key: string, title: string, word: string, at?: string, text?: string) => View} */
  const entry = (key, title, word, at, text) =>
    h("li", { key }, h("div.row.spread", {}, h("h3.row", {}, title, badge(word)), h("small", {}, time(at))), text && h("pre", {}, visible(text)));
  const failures = (job.errors ?? []).map((f) => entry(f.at + f.attempt, f.attempt ? `Attempt ${f.attempt}` : "Not run", f.cause, f.at, f.error));
  const current =
    (job.state === "done" && job.attempts > 0 && entry("done", `Attempt ${job.attempts}`, "done", job.finished)) ||
    (job.state === "running" && entry("running", `Attempt ${attemptsBegun(job)}`, "running"));
  const body = current || failures.length ? h("ol.attempts", {}, current, failures.reverse()) : h("p.foot", {}, "None is on record.");
  return card(["Attempts", h("small", {}, "newest first")], null, body);
}

/** @param {Job} job */
const progress = ({ progress }) =>
  progress &&
  card(
    ["Progress", h("small", {}, progress.message)],
    h("strong", {}, `${Math.round(100 * progress.fraction)}%`),
    h("div.foot", {}, h("progress", { max: 1, value: progress.fraction, "aria-label": "Progress" })),
  );

/** @param {Job} job */
function logs({ logs }) {
  const lines = logs?.map(({ at, text }) => h("div", { key: at }, h("time.muted", { title: absolute(at) }, clock(at)), "  ", visible(text)));
  return lines && card("Logs", null, h("pre.code.tail", { tabindex: 0, "aria-label": "Logs" }, h("div", {}, lines)));
}

/** @param {Context} context */
export function jobPage({ params: { queue = "", id = "" }, signal }) {
  const [payloadCard, resultCard, storedCard] = ["Payload", "Result", "Stored bytes"].map(bytesCard);
  const route = () => path("queues", queue, "jobs", id);
  let large = { brief: "", job: /** @type {Job | undefined} */ (undefined) };

  /** A large job is fetched again only when its brief form changes. */
  async function load() {
    const brief = large.job ? JSON.stringify(await call("GET", route(), { params: { brief: "true" }, signal })) : "";
    if (large.job && brief === large.brief) return large.job;
    /** @type {Job} */
    const job = await call("GET", route(), { signal, jobDepth: 1 });
    const length = (bytesOf(job, "payload")?.data.length ?? 0) + (bytesOf(job, "result")?.data.length ?? 0);
    large = { brief, job: length > 64 * 1024 ? job : undefined };
    return job;
  }
  const data = live(signal, load, { held: () => document.querySelector("dialog") !== null });

  function cancel() {
    const body = "If it is running, it is killed. It becomes a dead job, which you can retry.";
    confirm(signal, { title: "Cancel this job?", body, verb: "Cancel the job", danger: true }, () =>
      change(`${route()}/cancel`, (/** @type {{pending: boolean}} */ answer) =>
        answer.pending ? "The job will be cancelled when a host next has it." : "Cancelled the job.",
      ),
    );
  }

  /** @param {Job | undefined} job */
  function tools(job) {
    const deleted = (/** @type {number} */ changed) => changed && !signal.aborted && location.replace(listHref(queue, "dead"));
    if (job?.state === "dead") {
      return [
        button("Retry", () => changeDead("retry", queue, { id: [id] }, signal, refreshAll)),
        button("Delete", () => changeDead("delete", queue, { id: [id] }, signal, deleted), { class: "danger" }),
      ];
    }
    return (job ? job.state !== "done" : isUnsupported(data.error)) && button("Cancel", cancel, { class: "danger" });
  }

  /** @param {Job} job */
  function body(job) {
    const [payload, result] = [bytesOf(job, "payload"), bytesOf(job, "result")];
    const absent = job.unreadable ? `The job cannot be read: ${job.unreadable}.` : job.body_dropped ? "It was not kept." : "It is empty.";
    return h(
      "div.job",
      {},
      h(
        "div.stack",
        {},
        progress(job),
        payload ? payloadCard(payload, `${id}.payload`) : card("Payload", null, h("p.foot", {}, absent)),
        job.body_base64 && storedCard({ form: "binary", data: job.body_base64 }, `${id}.stored`),
        result && resultCard(result, `${id}.result`),
        attempts(job),
        logs(job),
      ),
      h("div.stack", {}, card("Details", null, details(job)), job.meta && card("Meta", null, factList(Object.entries(job.meta)))),
    );
  }

  return () => {
    const gone = hasCode(data.error, "unknown_job");
    const job = gone ? undefined : data.value;
    return [
      h("p.muted", {}, h("a", { href: listHref(queue, job?.state) }, queue), ` / ${job?.state ?? "job"}`),
      heading([h("span.id", {}, id), job && badge(job.state)], tools(job)),
      gone
        ? h("div.card", {}, empty("The queue does not hold this job", "One that succeeded stays only with ", code("keep_done"), " on its queue."))
        : loaded(data, body),
    ];
  };
}
