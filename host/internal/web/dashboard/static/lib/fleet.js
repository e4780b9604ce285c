// What every page may show: the queues, the hosts, and the rates that come from
// watching the hosts' counters.

import { call } from "./api.js";
import { live } from "./live.js";

/** @import { Host, Outcomes, Queue } from "./types.js" */
/** @typedef {{at: number, seconds: number, byQueue: Map<string, Outcomes>}} Sample what ended in the seconds before at */
/** @typedef {{at: number, rate: number | null}} Point a null rate is a time when nobody was watching */
/** @typedef {ReturnType<typeof watchFleet>} Fleet */

const historySeconds = 300;
const longestSample = 10;
/** Hosts report on a beat of their own, so one sample alone would make a steady rate jump. */
const smoothing = 3;

/**
 * @param {Host[]} before
 * @param {Host[]} after
 */
function growth(before, after) {
  const earlier = new Map(before.map((host) => [host.id, new Map(Object.entries(host.by_queue ?? {}))]));
  /** @type {Map<string, Outcomes>} */
  const byQueue = new Map();
  for (const host of after.filter((host) => earlier.has(host.id))) {
    for (const [queue, now] of Object.entries(host.by_queue ?? {})) {
      const sum = byQueue.get(queue) ?? { done: 0, failed: 0, dead: 0 };
      for (const key of /** @type {const} */ (["done", "failed", "dead"])) {
        sum[key] += Math.max(now[key] - (earlier.get(host.id)?.get(queue)?.[key] ?? 0), 0);
      }
      byQueue.set(queue, sum);
    }
  }
  return byQueue;
}

/** @param {AbortSignal} signal */
export function watchFleet(signal) {
  /** @type {Sample[]} */
  let samples = [];
  let last = { at: 0, hosts: /** @type {Host[]} */ ([]) };

  async function loadHosts() {
    const { hosts } = /** @type {{hosts: Host[]}} */ (await call("GET", "workers", { signal }));
    const at = Date.now();
    const seconds = (at - last.at) / 1000;
    if (seconds >= 1) {
      samples = samples.filter((sample) => at - sample.at < historySeconds * 1000);
      samples.push({ at, seconds, byQueue: growth(last.hosts, hosts) });
      last = { at, hosts };
    }
    return hosts;
  }

  const queues = live(signal, async () => /** @type {{queues: Queue[]}} */ (await call("GET", "queues", { signal })).queues);
  return {
    queues,
    /** @param {string | undefined} name */
    queue: (name) => queues.value?.find((queue) => queue.name === name),
    hosts: live(signal, loadHosts),
    /**
     * Returns the jobs a second with one outcome in the named queues, oldest first.
     * @param {keyof Outcomes} outcome
     * @param {string[]} queues
     * @returns {Point[]}
     */
    rates(outcome, queues, most = Infinity) {
      /** @type {{jobs: number, seconds: number}[]} */
      let recent = [];
      return samples.slice(-most).map(({ at, seconds, byQueue }) => {
        const jobs = sum(queues.map((queue) => byQueue.get(queue)?.[outcome] ?? 0));
        recent = seconds > longestSample ? [] : [...recent, { jobs, seconds }].slice(-smoothing);
        return { at, rate: recent.length ? sum(recent.map((r) => r.jobs)) / sum(recent.map((r) => r.seconds)) : null };
      });
    },
  };
}

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);

/** @param {Host} host */
export const workersOf = (host) => (host.executors ?? []).flatMap((executor) => executor.workers);

/** @param {Host} host */
export const isStuck = (host) => workersOf(host).some((worker) => worker.jobs?.some((job) => job.stuck));
