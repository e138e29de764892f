// @ts-check
// The URL's fragment: "#/?state=FAILED" is the list with its filters, and "#/NAMESPACE/NAME" is a cluster.

/** @typedef {{text: string, namespace: string, labels: string, state: string}} Filters */
/** @typedef {{namespace: string, name: string}} Name */

/** @returns {Name | undefined} */
export function routedCluster() {
  const [, namespace, name] = /^#\/([^/?]+)\/([^/?]+)$/.exec(location.hash) ?? [];
  return name ? { namespace, name } : undefined;
}

/** @returns {Filters} */
export function routedFilters() {
  const query = new URLSearchParams(location.hash.replace(/^#\/?/, ""));
  const get = (/** @type {string} */ key) => query.get(key) ?? "";
  return { text: get("text"), namespace: get("namespace"), labels: get("labels"), state: get("state") };
}

/** @param {Name} cluster */
export function clusterLink({ namespace, name }) {
  return `#/${encodeURIComponent(namespace)}/${encodeURIComponent(name)}`;
}

/** @param {Partial<Filters>} filters */
export function listLink(filters) {
  const query = new URLSearchParams(Object.entries(filters).filter(([, value]) => value)).toString();
  return query ? `#/?${query}` : "#/";
}
