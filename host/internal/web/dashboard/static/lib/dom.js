// Pages describe what they show with h(), and patch() changes only what differs. So
// focus, selected text and scroll survive a refresh, and a string is only ever text.

/** @typedef {string | number | boolean | null | undefined | ((event: Event) => void)} Prop */
/** @typedef {Record<string, Prop>} Props */
/** @typedef {{tag: string, props: Props, children: View[]}} Tag */
/** @typedef {Tag | string | number | false | null | undefined | Views} View */
/** @typedef {View[]} Views */

/**
 * Describes an element. The prop "key" identifies a row among its siblings.
 * @param {string} selector a tag name with any classes, as in "td.number"
 * @param {Props} [props]
 * @param {...View} children
 * @returns {Tag}
 */
export function h(selector, props = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  if (props.class) classes.push(String(props.class));
  return { tag, props: classes.length ? { ...props, class: classes.join(" ") } : props, children };
}

/** @type {WeakMap<Node, {key: string, props: Props}>} */
const drawn = new WeakMap();

/**
 * Keys each view by its place, so that one which comes and goes does not shift the rest.
 * @param {View} view
 * @param {string} place
 * @param {Map<string, Tag | string>} into
 */
function flatten(view, place, into) {
  if (Array.isArray(view)) {
    view.forEach((child, i) => flatten(child, `${place}.${i}`, into));
  } else if (view && typeof view === "object") {
    const key = `${view.tag}=${view.props.key ?? place}`;
    into.set(into.has(key) ? key + place : key, view);
  } else if (view || view === 0) {
    into.set(place, String(view));
  }
  return into;
}

/**
 * Makes the children of parent match view.
 * @param {Element} parent
 * @param {View} view
 */
export function patch(parent, view) {
  const wanted = flatten(view, "", new Map());
  /** @type {Map<string, ChildNode>} */
  const kept = new Map();
  for (const node of [...parent.childNodes]) {
    const key = drawn.get(node)?.key;
    if (key !== undefined && wanted.has(key)) kept.set(key, node);
    else node.remove();
  }
  let next = parent.firstChild;
  for (const [key, child] of wanted) {
    const node = kept.get(key) ?? create(child, parent);
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
    if (typeof child !== "string") {
      const element = /** @type {Element} */ (node);
      patch(element, child.children);
      setProps(element, drawn.get(node)?.props ?? {}, child.props);
    } else if (node.nodeValue !== child) {
      node.nodeValue = child;
    }
    drawn.set(node, { key, props: typeof child === "string" ? {} : child.props });
  }
}

/**
 * @param {Tag | string} view
 * @param {Element} parent
 */
function create(view, parent) {
  if (typeof view === "string") return document.createTextNode(view);
  return document.createElementNS(view.tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, view.tag);
}

/**
 * @param {Element} element
 * @param {Props} before
 * @param {Props} after
 */
function setProps(element, before, after) {
  for (const name of Object.keys({ ...before, ...after })) {
    const value = after[name];
    // Comparing with the last view, not the element, leaves half-typed text alone.
    if (name === "key" || (value === before[name] && name !== "checked")) continue;
    if (name.startsWith("on") || ["value", "checked", "indeterminate"].includes(name)) Reflect.set(element, name, value);
    else if (value === false || value == null) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}

/** @param {Event} event of an input or a select */
export const valueOf = (event) => /** @type {HTMLInputElement} */ (event.target).value;

/**
 * Keeps a form from being sent, and returns its fields.
 * @param {Event} event
 * @returns {Record<string, string>}
 */
export function submitted(event) {
  event.preventDefault();
  const fields = new FormData(/** @type {HTMLFormElement} */ (event.target));
  return Object.fromEntries([...fields].map(([name, value]) => [name, String(value)]));
}

let draw = () => {};
let due = false;

/**
 * Draws view in root, now and after each redraw().
 * @param {Element} root
 * @param {() => View} view
 */
export function mount(root, view) {
  draw = () => patch(root, view());
  draw();
}

/** Draws the app again, once for all the changes made in this turn. */
export function redraw() {
  if (due) return;
  due = true;
  queueMicrotask(() => {
    due = false;
    draw();
  });
}
