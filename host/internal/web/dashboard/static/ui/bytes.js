// Payloads and results, in whichever of their three forms they come.

import { h, redraw } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { indent } from "../lib/json.js";
import { button, card } from "./parts.js";

/** @import { View } from "../lib/dom.js" */
/** @import { Job } from "../lib/types.js" */
/** @typedef {{form: "JSON" | "text" | "binary", data: string}} Bytes the data of "binary" is base64 */

// More than this makes a page slow, and is for the download.
const mostText = 32 * 1024;
const mostBinary = 1024;

/**
 * @param {Job} job
 * @param {"payload" | "result"} name
 * @returns {Bytes | undefined}
 */
export function bytesOf(job, name) {
  const [json, text, base64] = [job[name], job[`${name}_text`], job[`${name}_base64`]];
  if (json) return { form: "JSON", data: json };
  if (text) return { form: "text", data: text };
  return base64 ? { form: "binary", data: base64 } : undefined;
}

/** @param {Bytes} bytes */
function decode({ form, data }) {
  if (form !== "binary") return new TextEncoder().encode(data);
  const characters = atob(data);
  return new Uint8Array(characters.length).map((_, i) => characters.charCodeAt(i));
}

/**
 * Spells out the characters that would reorder the text around them.
 * @param {string} text
 */
export const visible = (text) =>
  text.replace(/\p{Bidi_Control}/gu, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

/** @param {Uint8Array} data */
function hexDump(data) {
  const lines = [];
  for (let at = 0; at < data.length; at += 16) {
    const row = [...data.subarray(at, at + 16)];
    const hex = row.map((byte) => byte.toString(16).padStart(2, "0")).join(" ");
    const text = row.map((byte) => (byte >= 32 && byte < 127 ? String.fromCharCode(byte) : ".")).join("");
    lines.push(`${at.toString(16).padStart(4, "0")}  ${hex.padEnd(47)}  ${text}`);
  }
  return lines.join("\n");
}

/**
 * @param {Uint8Array<ArrayBuffer>} data
 * @param {string} name
 */
function download(data, name) {
  const href = URL.createObjectURL(new Blob([data], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/**
 * Returns a card that remembers how it is set, and decodes the same bytes only once.
 * @param {string} title
 * @returns {(bytes: Bytes, fileName: string) => View}
 */
export function bytesCard(title) {
  let raw = false;
  let decoded = { from: "", data: new Uint8Array() };
  const toggle = () => {
    raw = !raw;
    redraw();
  };
  return (bytes, fileName) => {
    if (decoded.from !== bytes.data) decoded = { from: bytes.data, data: decode(bytes) };
    const { data } = decoded;
    const binary = bytes.form === "binary";
    const most = binary ? mostBinary : mostText;
    const cut = data.length > most;
    const start = data.subarray(0, most);
    const indentable = bytes.form === "JSON" && !cut;
    /** @type {View} */
    let content;
    if (binary) content = hexDump(start);
    else if (indentable && !raw) content = indent(bytes.data).map((p) => (p.kind ? h("span", { class: p.kind }, p.text) : p.text));
    else content = visible(cut ? new TextDecoder().decode(start, { stream: true }) : bytes.data);
    return card(
      [title, h("small", {}, `${bytes.form}, ${size(data.length)}`)],
      [indentable && button(raw ? "Indented" : "As stored", toggle), button("Download", () => download(data, fileName))],
      h("pre.code", { class: binary && "hex", tabindex: 0, "aria-label": title }, content),
      cut && h("p.foot", {}, `These are the first ${size(most)}. The download has all of it.`),
    );
  };
}
