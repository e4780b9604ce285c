// The frame around the pages: signing in, navigation, and whether the host answers.

import { isUnreachable, session, signedIn, signOut } from "./lib/api.js";
import { h, mount } from "./lib/dom.js";
import { watchFleet } from "./lib/fleet.js";
import { clock } from "./lib/format.js";
import { refreshAll } from "./lib/live.js";
import { href, route } from "./lib/route.js";
import { deadPage } from "./pages/dead.js";
import { jobPage } from "./pages/job.js";
import { jobsPage } from "./pages/jobs.js";
import { overviewPage } from "./pages/overview.js";
import { schedulesPage } from "./pages/schedules.js";
import { signInPage } from "./pages/signin.js";
import { workersPage } from "./pages/workers.js";
import { showToasts } from "./ui/actions.js";
import { button, empty } from "./ui/parts.js";

/** @import { View } from "./lib/dom.js" */
/** @import { Fleet } from "./lib/fleet.js" */
/**
 * What a page is opened with. The signal aborts on leaving it, and reopen starts it afresh.
 * @typedef {ReturnType<typeof route> & {fleet: Fleet, signal: AbortSignal, reopen: () => void}} Context
 */
/** @typedef {{title: string, open: (context: Context) => () => View, under?: string}} Page */

/** @type {Map<string, Page>} */
const pages = new Map([
  ["", { title: "Overview", open: overviewPage }],
  ["jobs", { title: "Jobs", open: jobsPage }],
  ["job", { title: "Job", open: jobPage, under: "jobs" }],
  ["dead", { title: "Dead jobs", open: deadPage }],
  ["workers", { title: "Workers", open: workersPage }],
  ["schedules", { title: "Schedules", open: schedulesPage }],
]);

/** @type {Page} */
const missing = { title: "No such page", open: () => () => empty("No such page", h("a", { href: href("") }, "Go to the overview")) };

const root = /** @type {HTMLElement} */ (document.getElementById("app"));
const focusPage = () => root.querySelector("main")?.focus({ preventScroll: true });
let sessionLife = new AbortController();
let pageLife = new AbortController();
let visits = 0;

/** @param {Fleet} fleet */
function outage({ queues: { value = [], error, loaded } }) {
  if (error) {
    const age = loaded ? ` What you see is from ${clock(loaded)}.` : "";
    return `${isUnreachable(error) ? "The host is unreachable" : `The host cannot answer: ${error.message}`}.${age} Trying again…`;
  }
  const down = new Map(value.filter((queue) => queue.error).map((queue) => [queue.backend, queue.error]));
  return [...down].map(([backend, error]) => `Backend ${backend} is unreachable: ${error}.`).join(" ");
}

/**
 * @param {Context} context
 * @param {View} content
 */
function frame({ page, params, fleet }, content) {
  const current = pages.get(page)?.under ?? page;
  const links = [...pages].map(([name, { title, under }]) => {
    const queue = (name === "jobs" || name === "dead") && params.queue;
    return !under && h("a", { href: href(name, { queue }), "aria-current": name === current && "page" }, title);
  });
  const trouble = outage(fleet);
  const [tone, status] = fleet.queues.error ? ["bad", "Offline"] : trouble ? ["warn", "Degraded"] : fleet.queues.loaded ? ["good", "Live"] : [];
  const bar = [
    button("Skip to the page", focusPage, { class: "skip" }),
    h("a.brand", { href: href("") }, h("img", { src: "icon.svg", alt: "", width: 26, height: 26 }), "Hostler"),
    h("nav.tabs", { "aria-label": "Pages" }, links),
    h("span.status", { class: tone }, status ?? "Connecting"),
    button("Sign out", signOut, { class: "quiet" }),
  ];
  return [
    h("header.top", {}, h("div", {}, bar)),
    trouble && h("p.outage", { role: "alert" }, trouble),
    h("main", { key: visits, tabindex: -1, class: Boolean(fleet.queues.error) && "outdated" }, content),
    showToasts(),
  ];
}

/** @param {Fleet} fleet */
function openPage(fleet) {
  pageLife.abort();
  pageLife = new AbortController();
  visits++;
  const reopen = () => {
    refreshAll();
    openPage(fleet);
  };
  const context = { ...route(), fleet, reopen, signal: AbortSignal.any([pageLife.signal, sessionLife.signal]) };
  const page = pages.get(context.page) ?? missing;
  const view = page.open(context);
  document.title = [context.params.id, context.params.queue, page.title, "Hostler"].filter(Boolean).join(" · ");
  const focused = document.activeElement?.id;
  mount(root, () => frame(context, view()));
  // The control that led here keeps the focus, if this page has it too.
  const same = focused && document.getElementById(focused);
  if (same) same.focus();
  else focusPage();
}

function startSession() {
  sessionLife.abort();
  sessionLife = new AbortController();
  if (signedIn()) {
    const fleet = watchFleet(sessionLife.signal);
    addEventListener("hashchange", () => openPage(fleet), { signal: sessionLife.signal });
    openPage(fleet);
  } else {
    document.title = "Sign in · Hostler";
    const view = signInPage();
    mount(root, () => h("main", { key: "sign-in" }, view()));
    document.getElementById("token")?.focus();
  }
}

session.addEventListener("change", startSession);
startSession();
