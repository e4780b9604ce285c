// Asking before a change, and telling how it went.

import { call, isUnreachable } from "../lib/api.js";
import { h, patch, redraw } from "../lib/dom.js";
import { refreshAll } from "../lib/live.js";
import { button, sentence } from "./parts.js";

/** @import { View } from "../lib/dom.js" */

/** @type {Set<{id: number, tone: string, message: View}>} */
const toasts = new Set();
let lastToast = 0;

/**
 * Shows a message for a while, or a bad one until it is dismissed.
 * @param {"good" | "warn" | "bad"} tone
 * @param {View} message
 */
export function tell(tone, message) {
  const toast = { id: ++lastToast, tone, message };
  toasts.add(toast);
  if (tone === "good") setTimeout(() => toasts.delete(toast) && redraw(), 8000);
  redraw();
}

export function showToasts() {
  const shown = [...toasts].map((toast) => {
    const dismiss = button("✕", () => toasts.delete(toast) && redraw(), { class: "quiet", "aria-label": "Dismiss" });
    return h("div.notice.row.spread", { key: toast.id, class: toast.tone }, h("p", {}, toast.message), dismiss);
  });
  return h("div.toasts", { role: "status" }, shown);
}

/** @type {Set<string>} */
const underWay = new Set();

/**
 * Asks for one change. A second click while it is under way does nothing.
 * @template T
 * @param {string} path
 * @param {(answer: T) => View} success
 */
export async function change(path, success) {
  if (underWay.has(path)) return;
  underWay.add(path);
  try {
    tell("good", success(await call("POST", path)));
  } catch (error) {
    const doubt = isUnreachable(error) && " The change may or may not have been made.";
    tell("bad", [sentence(/** @type {Error} */ (error).message), doubt]);
  }
  underWay.delete(path);
  refreshAll();
}

/**
 * @param {string} path of a queue or a schedule
 * @param {{name: string, paused: boolean | null, no_state?: boolean}} subject
 */
export function pauseButton(path, { name, paused, no_state }) {
  const [label, verb] = paused ? ["Resume", "resume"] : ["Pause", "pause"];
  const onclick = () => change(`${path}/${verb}`, () => `${label}d ${name}.`);
  const title = no_state && "Pausing needs a state backend";
  return button(label, onclick, { "aria-label": `${label} ${name}`, title, disabled: no_state || paused === null });
}

/**
 * Opens a modal dialog. Its signal aborts when it closes, as it does on leaving the page.
 * @param {string} title
 * @param {AbortSignal} page
 */
export function openDialog(title, page) {
  const element = document.body.appendChild(document.createElement("dialog"));
  const closed = new AbortController();
  const close = () => element.close();
  element.ariaLabel = title;
  element.onclose = () => {
    element.remove();
    closed.abort();
  };
  page.addEventListener("abort", close, { signal: closed.signal });
  return {
    signal: closed.signal,
    close,
    /**
     * @param {View} body
     * @param {string} leave the label of the button that closes it
     * @param {View} [proceed] the other button
     */
    show(body, leave, proceed) {
      const buttons = h("div.row", {}, button(leave, close, { autofocus: true }), proceed);
      patch(element, h("div.stack", {}, h("h2", {}, title), body, buttons));
      if (!element.open && element.isConnected) element.showModal();
    },
  };
}

/**
 * @param {AbortSignal} page
 * @param {{title: string, body: View, verb: string, danger?: boolean}} question
 * @param {() => void} proceed
 */
export function confirm(page, { title, body, verb, danger }, proceed) {
  const dialog = openDialog(title, page);
  const onclick = () => {
    dialog.close();
    proceed();
  };
  dialog.show(h("p", {}, body), "Go back", button(verb, onclick, { class: danger ? "primary danger" : "primary" }));
}
