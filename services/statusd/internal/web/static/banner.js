// @ts-check
// Says whether what the page shows is current.

import { byId, h, show } from "./dom.js";
import { moment } from "./format.js";

/** @type {Record<string, string>} */
const headings = {
  permission_denied: "Permission denied",
  not_found: "Not found",
  invalid_argument: "Not valid",
};

/**
 * @param {string} connection
 * @param {HTMLElement} [notice]
 */
function set(connection, notice) {
  byId("connection").dataset.is = connection;
  show(byId("connection"), connection);
  show(byId("banner"), notice);
}

export function clearBanner() {
  set("");
}

/** @param {Staleness | undefined} staleness */
export function showConnected(staleness) {
  if (!staleness) return set("Live");
  const since = staleness.since ? ` since ${moment(staleness.since)}` : "";
  set("Stale", h("p", { class: "notice" }, h("strong", {}, `Pods may have changed${since}: `), staleness.reason));
}

/** @param {import("./rpc.js").RpcError} error */
export function showError({ code, message }) {
  const refusal = headings[code];
  const text = refusal ? message : `${message}. What is shown may be out of date. Trying again.`;
  set(refusal ? "" : "Offline", h("p", { class: "notice bad" }, h("strong", {}, `${refusal ?? "Connection lost"}: `), text));
}
