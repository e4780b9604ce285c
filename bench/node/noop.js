/** @returns {Promise<void>} */
export default async function noop() {}
