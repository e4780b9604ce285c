// What the API answers. Times are RFC 3339, and null is what a backend cannot tell.

/** @typedef {"ready" | "delayed" | "running" | "done" | "dead"} State */
/**
 * @typedef {Record<State | "oldest_wait_seconds" | "workers", number | null> &
 *   {name: string, backend: string, paused: boolean | null, no_state?: boolean, error?: string}} Queue
 */
/** @typedef {{attempt: number, at: string, cause: string, error: string}} Failure */
/**
 * "payload" and "result" hold JSON text, which parseJobs has left unparsed.
 * @typedef {{queue: string, id: string, state: State, attempts: number, errors?: Failure[],
 *   logs?: {at: string, text: string}[], progress?: {fraction: number, message?: string},
 *   meta?: Record<string, string>, backoff?: Record<string, string | number | string[]>, body_dropped?: boolean} &
 *   Partial<Record<"lost" | "interruptions" | "priority" | "max_attempts" | "payload_bytes", number>> &
 *   Partial<Record<"kind" | "unique" | "host" | "timeout" | "keep" | "unreadable" | "headline" | "body_base64" | JobTime |
 *     `${"payload" | "result"}${"" | "_text" | "_base64"}`, string>>} Job
 */
/**
 * @typedef {"enqueued" | "at" | "ready_since" | "started" | "lease_ends" | "finished" | "died" | "revived" |
 *   "kept_until" | "expires"} JobTime
 */
/** @typedef {{jobs: Job[], cursor: string | null}} JobPage */
/** @typedef {{count: number} & Record<"error_group" | "cause" | "error" | "headline" | "first" | "last" | "example", string>} Group */
/** @typedef {{total: number, groups: Group[], ungrouped: number}} Summary */
/** @typedef {{selected: number, changed: number, moved: number, blocked: number}} Tally */
/** @typedef {{selection: string, count: number}} Selection */
/** @typedef {{done: number, failed: number, dead: number}} Outcomes */
/** @typedef {{queue: string, id: string, kind?: string, attempt: number, started: string, stuck: boolean}} WorkerJob */
/** @typedef {{pid: number, started: string, memory: number, jobs_done: number, running: number, jobs?: WorkerJob[]}} Worker */
/** @typedef {{name: string, queues: string[], max_workers: number, last_replaced?: string, fault?: string, workers: Worker[]}} Executor */
/**
 * @typedef {Outcomes & {id: string, name: string, machine: string, pid: number, version: string, state: string,
 *   started: string, seen: string, stale: boolean, by_queue: Record<string, Outcomes> | null,
 *   executors: Executor[] | null}} Host
 */
/**
 * @typedef {{name: string, state: "active" | "paused" | "ended" | "refused", paused: boolean, added: boolean,
 *   runs: number, max_runs?: number} &
 *   Partial<Record<"queue" | "cron" | "timezone" | "next" | "last" | "until" | "error", string>>} Schedule
 */

export {};
