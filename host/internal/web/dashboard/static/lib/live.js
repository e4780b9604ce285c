// Data that is loaded again and again while someone is looking.

import { redraw } from "./dom.js";

/** @type {Set<() => void>} */
const wakers = new Set();

/** Loads all live data now, after something has changed it. */
export const refreshAll = () => wakers.forEach((wake) => wake());

document.addEventListener("visibilitychange", () => document.hidden || refreshAll());

/**
 * The latest value stays through a failure, beside its error.
 * @template T
 * @typedef {{value?: T, error?: Error, loaded?: number}} Live
 */

/**
 * Loads now, and again after each answer, until signal aborts. A hidden tab loads nothing.
 * @template T
 * @param {AbortSignal} signal
 * @param {() => Promise<T>} load
 * @param {{every?: number, held?: () => boolean}} [options] the pause in milliseconds,
 *   and whether the value must stay as it is for now
 * @returns {Live<T>}
 */
export function live(signal, load, { every = 2000, held = () => false } = {}) {
  /** @type {Live<T>} */
  const data = {};
  let woken = false;
  let endPause = () => {};
  const wake = () => {
    woken = true;
    endPause();
  };
  wakers.add(wake);
  signal.addEventListener("abort", () => wakers.delete(wake));
  const wanted = () => !document.hidden && !(data.loaded && held());
  (async () => {
    while (!signal.aborted) {
      woken = false;
      if (wanted()) {
        try {
          const value = await load();
          if (wanted()) Object.assign(data, { value, error: undefined, loaded: Date.now() });
        } catch (error) {
          data.error = /** @type {Error} */ (error);
        }
        redraw();
      }
      if (!woken) await new Promise((resolve) => setTimeout((endPause = () => resolve(null)), every));
    }
  })();
  return data;
}
