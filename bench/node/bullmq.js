// Usage: node bullmq.js inline|sandboxed|latency PORT JOBS PAYLOAD
// Prints a JSON array: the seconds to enqueue and to drain, or each job's wait in ms.
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { Queue, Worker } from "bullmq";
import noop from "./noop.js";

const [mode, port, count, payload] = process.argv.slice(2);
const jobs = Number(count);
/** @type {{pad: string}} */
const data = JSON.parse(payload);
const connection = { host: "127.0.0.1", port: Number(port) };
const queue = new Queue("bench", { connection, defaultJobOptions: { removeOnComplete: true } });

/**
 * @param {() => Promise<void>} work
 * @returns {Promise<number>}
 */
async function seconds(work) {
  const began = performance.now();
  await work();
  return (performance.now() - began) / 1000;
}

/** @returns {Promise<void>} */
async function fill() {
  const batch = 1000;
  for (let left = jobs; left > 0; left -= batch) {
    await queue.addBulk(Array.from({ length: Math.min(left, batch) }, () => ({ name: "job", data })));
  }
}

/**
 * BullMQ reports a job as completed once Redis has recorded that.
 * @param {string | typeof noop} processor
 * @param {number} concurrency
 * @returns {Promise<number[]>}
 */
async function drain(processor, concurrency) {
  const filling = await seconds(fill);
  const worker = new Worker("bench", processor, { connection, concurrency, autorun: false });
  let completed = 0;
  const draining = await seconds(() => new Promise((resolve, reject) => {
    worker.on("completed", () => ++completed === jobs && resolve());
    worker.on("failed", (_, error) => reject(error));
    worker.run().catch(reject);
  }));
  const left = await queue.getJobCountByTypes("waiting", "active", "delayed", "failed");
  if (left > 0) throw new Error(`${left} jobs are left`);
  await worker.close();
  return [filling, draining];
}

/**
 * The warm-up and the pause are those of latency.go.
 * @returns {Promise<number[]>}
 */
async function latency() {
  const [warmUp, pause] = [200, 5];
  let started = 0;
  const worker = new Worker("bench", async () => { started = performance.now(); }, { connection, concurrency: 100 });
  /** @type {number[]} */
  const waits = [];
  for (let i = 0; i < warmUp + jobs; i++) {
    const completed = once(worker, "completed");
    const began = performance.now();
    await queue.add("job", data);
    await completed;
    waits.push(started - began);
    await sleep(pause);
  }
  await worker.close();
  return waits.slice(warmUp);
}

await queue.waitUntilReady();
/** @type {Record<string, () => Promise<number[]>>} */
const modes = {
  inline: () => drain(noop, 100),
  sandboxed: () => drain(fileURLToPath(new URL("noop.js", import.meta.url)), 8),
  latency,
};
console.log(JSON.stringify(await modes[mode]()));
await queue.close();
