// Every view has an address after the "#", so links work under any path prefix.

/** @typedef {Record<string, string | string[] | number | false | undefined>} Params */

/**
 * Returns "?" and the parameters that are set, or nothing.
 * @param {Params} params
 */
export function query(params) {
  const set = Object.entries(params).flatMap(([name, value]) => (value ? [value].flat().map((one) => [name, String(one)]) : []));
  return set.length ? `?${new URLSearchParams(set)}` : "";
}

/**
 * @param {string} page
 * @param {Params} [params]
 */
export const href = (page, params = {}) => `#/${page}${query(params)}`;

/** @returns {{page: string, params: Record<string, string | undefined>}} */
export function route() {
  const [, page = "", search] = /^#\/([^?]*)(.*)$/.exec(location.hash) ?? [];
  return { page, params: Object.fromEntries(new URLSearchParams(search)) };
}

/**
 * Changes the address's parameters without loading the page again.
 * @param {Params} params
 */
export function amend(params) {
  const current = route();
  history.replaceState(null, "", href(current.page, { ...current.params, ...params }));
}
