// Payloads never go through JSON.parse, which rounds large numbers, drops repeated
// keys and reorders numeric ones.

/**
 * Yields the start and end of each string, and of each of {}[]:, outside strings.
 * @param {string} text
 * @returns {Generator<[number, number]>}
 */
function* tokens(text) {
  for (let i = 0; i < text.length; i++) {
    const start = i;
    if (text[i] === '"') {
      for (i++; i < text.length && text[i] !== '"'; i++) if (text[i] === "\\") i++;
    } else if (!"{}[]:,".includes(text[i])) {
      continue;
    }
    yield [start, i + 1];
  }
}

/**
 * Parses JSON in which the objects at the given depth are jobs. Their "payload" and
 * "result" become strings that hold the JSON text as it was written.
 * @param {string} text
 * @param {number} jobDepth 1 if text is one job
 * @returns {unknown}
 */
export function parseJobs(text, jobDepth) {
  let quoted = "";
  let copied = 0;
  let depth = 0;
  let previous = "";
  let inValue = false;
  for (const [start, end] of tokens(text)) {
    const mark = text[start];
    if (depth === jobDepth && mark === ":" && (previous === '"payload"' || previous === '"result"')) {
      quoted += text.slice(copied, end);
      [copied, inValue] = [end, true];
    } else if (depth === jobDepth && inValue && (mark === "," || mark === "}")) {
      quoted += JSON.stringify(text.slice(copied, start).trim());
      [copied, inValue] = [start, false];
    }
    if (mark === "{" || mark === "[") depth++;
    if (mark === "}" || mark === "]") depth--;
    previous = text.slice(start, end);
  }
  return JSON.parse(quoted + text.slice(copied));
}

/**
 * Splits JSON into indented pieces, changing only the white space between values.
 * @param {string} text
 * @returns {{text: string, kind?: "key" | "string" | "literal"}[]}
 */
export function indent(text) {
  /** @type {ReturnType<typeof indent>} */
  const pieces = [];
  let depth = 0;
  let copied = 0;
  let opened = false;
  const newLine = () => pieces.push({ text: "\n" + "  ".repeat(depth) });
  for (const [start, end] of tokens(text)) {
    const literal = text.slice(copied, start).trim();
    const token = text.slice(start, end);
    const closes = token === "}" || token === "]";
    const empty = opened && closes && !literal;
    if (opened && !empty) newLine();
    if (literal) pieces.push({ text: literal, kind: "literal" });
    if (closes) depth--;
    if (closes && !empty) newLine();
    if (token === ":") pieces[pieces.length - 1].kind = "key";
    pieces.push({ text: token === ":" ? ": " : token, kind: token[0] === '"' ? "string" : undefined });
    if (token === ",") newLine();
    opened = token === "{" || token === "[";
    if (opened) depth++;
    copied = end;
  }
  return [...pieces, { text: text.slice(copied), kind: "literal" }];
}
