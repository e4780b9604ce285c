// Calls to the HTTP API. The token is in sessionStorage and never in a cookie, so a
// request that another site causes carries nothing.

import { setClock } from "./format.js";
import { parseJobs } from "./json.js";
import { query } from "./route.js";

/** @import { Params } from "./route.js" */
/** @import { Selection } from "./types.js" */

const tokenKey = `hostler-token:${location.pathname}`;

/** A host that has not answered a plain request in this time counts as unreachable. */
const patience = 15_000;

/** Fires "change" on signing in and out. */
export const session = new EventTarget();

export const signedIn = () => sessionStorage.getItem(tokenKey) !== null;

/** @param {string} token */
export async function signIn(token) {
  if (!/^[!-~]+$/.test(token)) throw new ApiError("unauthorized", "a token is printable ASCII");
  await send("GET", "openapi.yaml", AbortSignal.timeout(patience), { token });
  sessionStorage.setItem(tokenKey, token);
  session.dispatchEvent(new Event("change"));
}

export function signOut() {
  sessionStorage.removeItem(tokenKey);
  session.dispatchEvent(new Event("change"));
}

export class ApiError extends Error {
  /**
   * @param {string} code the API's, or "unreachable"
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

/**
 * @param {unknown} error
 * @param {...string} codes
 */
export const hasCode = (error, ...codes) => error instanceof ApiError && codes.includes(error.code);

/** @param {unknown} error */
export const isUnsupported = (error) => hasCode(error, "unsupported", "no_state");

/** @param {unknown} error */
export const isUnreachable = (error) => hasCode(error, "unreachable", "not_running");

/** @returns {never} */
function unreachable() {
  throw new ApiError("unreachable", "the host did not answer");
}

/**
 * @param {string} method
 * @param {string} path
 * @param {AbortSignal | undefined} signal
 * @param {{token?: string | null, body?: string}} [options]
 */
async function send(method, path, signal, { token = sessionStorage.getItem(tokenKey), body } = {}) {
  const headers = { Authorization: `Bearer ${token}` };
  const response = await fetch(`v1/${path}`, { method, headers, signal, body }).catch(unreachable);
  setClock(response.headers.get("Date"));
  if (response.ok) return response;
  if (response.status === 401 && token === sessionStorage.getItem(tokenKey)) signOut();
  const { error } = await response.json().catch(() => ({}));
  // An answer in any other form is a proxy's.
  throw new ApiError(error?.code ?? "unreachable", error?.message ?? `the answer was HTTP ${response.status}`);
}

/**
 * Joins the parts of a path.
 * @param {...string} parts
 */
export function path(...parts) {
  const dots = parts.find((part) => part === "." || part === "..");
  // Even escaped, it would send the request to another route.
  if (dots) throw new ApiError("invalid", `a browser cannot ask for "${dots}"; use the hostler command`);
  return parts.map(encodeURIComponent).join("/");
}

/**
 * @template T
 * @param {"GET" | "POST"} method
 * @param {string} path
 * @param {{params?: Params, signal?: AbortSignal, jobDepth?: number}} [options] see parseJobs for jobDepth
 * @returns {Promise<T>}
 */
export async function call(method, path, { params = {}, signal, jobDepth } = {}) {
  const limits = [AbortSignal.timeout(patience), ...(signal ? [signal] : [])];
  const response = await send(method, path + query(params), AbortSignal.any(limits));
  const text = await response.text().catch(unreachable);
  return /** @type {T} */ (jobDepth ? parseJobs(text, jobDepth) : JSON.parse(text));
}

/**
 * Runs an operation on many jobs, which aborting stops.
 * @template T
 * @param {"GET" | "POST"} method
 * @param {string} path
 * @param {Params} params
 * @param {AbortSignal | undefined} signal
 * @param {(sofar: T) => void} report also gets what was done before an error
 * @param {{body?: string, onSelection?: (selection: Selection) => void}} [options]
 * @returns {Promise<T>}
 */
export async function callLong(method, path, params, signal, report, { body, onSelection } = {}) {
  const response = await send(method, path + query({ ...params, progress: "true" }), signal, { body });
  const reader = (response.body ?? unreachable()).pipeThrough(new TextDecoderStream()).getReader();
  let [rest, result] = ["", /** @type {T | undefined} */ (undefined)];
  for (;;) {
    const { value } = await reader.read().catch(unreachable);
    if (value === undefined) return result ?? unreachable();
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const answer = JSON.parse(line);
      if (answer.selection) onSelection?.(answer);
      result = answer.result;
      if (answer.progress ?? result) report(answer.progress ?? result);
      if (answer.error) throw new ApiError(answer.error.code, answer.error.message);
    }
  }
}
