import { call, path } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { absolute, number } from "../lib/format.js";
import { live } from "../lib/live.js";
import { change, confirm, pauseButton } from "../ui/actions.js";
import { badge, button, code, empty, heading, jobLink, listHref, loaded, table, time } from "../ui/parts.js";

/** @import { Schedule } from "../lib/types.js" */
/** @import { Context } from "../main.js" */
/** @import { Column } from "../ui/parts.js" */

/**
 * Shows a tick in the schedule's own zone, to compare with its cron.
 * @param {Schedule} schedule
 * @param {"next" | "last"} which
 */
function tick(schedule, which) {
  const at = schedule[which];
  return at ? [time(at), h("small.wide-only", {}, absolute(at, schedule.timezone || "UTC"))] : h("span.muted", {}, "none");
}

/** @param {Context} context */
export function schedulesPage({ signal }) {
  const data = live(signal, async () => /** @type {{schedules: Schedule[]}} */ (await call("GET", "schedules", { signal })).schedules);

  /** @param {Schedule} schedule */
  function tools(schedule) {
    const { name, queue = "" } = schedule;
    const route = path("schedules", name);
    const question = { title: `Fire ${name} now?`, body: `This adds its job to ${queue}. Its next tick stays as it is.`, verb: "Fire" };
    const fire = () => change(`${route}/fire`, (/** @type {{id: string}} */ { id }) => [`Fired ${name} as `, jobLink(queue, id)]);
    const fireButton = button("Fire now", () => confirm(signal, question, fire), { "aria-label": `Fire now: ${name}` });
    return !schedule.error && h("div.row.queue", {}, fireButton, pauseButton(route, schedule));
  }

  /** @type {Column<Schedule>[]} */
  const columns = [
    {
      title: "Schedule",
      cell: (s) => [
        h("div.row.queue", {}, h("strong.name", { title: s.name }, s.name), s.state !== "active" && badge(s.state)),
        s.error ? h("small.reason.bad", {}, s.error) : h("small", {}, code(s.cron ?? ""), h("span.wide-only", {}, s.timezone && ` · ${s.timezone}`)),
      ],
    },
    { title: "Queue", class: "wide-only", cell: (s) => s.queue && h("a", { href: listHref(s.queue) }, s.queue) },
    { title: "Last tick", cell: (s) => tick(s, "last") },
    { title: "Next tick", cell: (s) => tick(s, "next") },
    { title: "Runs", class: "number wide-only", cell: (s) => number(s.runs) + (s.max_runs ? ` of ${number(s.max_runs)}` : "") },
    { title: h("span.unseen", {}, "Actions"), class: "number", cell: tools },
  ];

  const none = empty("No schedules", "Add a ", code("schedule"), " block to the configuration, and reload the host.");
  return () => [
    heading("Schedules"),
    h("section.card.bare", {}, loaded(data, (schedules) => (schedules.length ? table(columns, schedules, (s) => ({ key: s.name })) : none))),
  ];
}
