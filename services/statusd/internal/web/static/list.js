// @ts-check
// The list of clusters, and its filters.

import { byId, field, h, show } from "./dom.js";
import { Fleet } from "./fleet.js";
import { age, badge, bare, cause, count, pairs, word } from "./format.js";
import { clusterLink, listLink, routedFilters } from "./route.js";
import { Rows } from "./rows.js";
import { serverNow } from "./rpc.js";

const states = ["INIT", "UP", "DEGRADED", "SUCCEEDED", "FAILED", "TERMINATING", "TERMINATED"];
const inputs = /** @type {const} */ (["text", "namespace", "labels"]);
/** However fast changes come, the list is drawn once in this many milliseconds. */
const batchTime = 100;
const namespacesSuggested = 100;

const rows = new Rows(byId("table"), byId("rows"), cells);
let filters = routedFilters();
/** @type {Fleet | undefined} */
let fleet;
let batch = 0;
/** Where the user was on leaving for a cluster. */
let left = { scrollTop: 0, key: "" };

/**
 * Devices come first and lose their vendor, since the column may be cut short.
 * @param {Record<string, string> | undefined} resources
 */
function briefly(resources) {
  const all = Object.entries(resources ?? {}).sort(([a], [b]) => +b.includes("/") - +a.includes("/") || a.localeCompare(b));
  return all.map(([name, amount]) => `${name.replace(/.*\//, "")}=${amount}`).join(", ");
}

/**
 * Nothing once a cluster has given its resources back, so that the list shows who has the GPUs.
 * @param {Cluster} cluster
 */
function held({ state, endTime, current, resources }) {
  return state === "STATE_SUCCEEDED" || (endTime && !current) ? undefined : resources;
}

/** @param {Cluster} cluster */
function doing({ diagnosis, stage, restarts, lastRestart, abandoned }) {
  const present = diagnosis ? cause(diagnosis.cause) : word(stage);
  const past = [
    abandoned && "pods may still run",
    restarts && `${count(restarts)} ${restarts === 1 ? "restart" : "restarts"} (${bare(lastRestart?.cause)})`,
  ].filter(Boolean).join(" · ");
  return past ? h("span", {}, present, h("span", { class: "muted" }, present && " · ", past)) : present;
}

/** @param {import("./fleet.js").Entry} entry */
function cells({ cluster, created }) {
  /** @type {(name: string, content: import("./dom.js").Child, title?: string) => HTMLElement} */
  const cell = (name, content, title) => h("span", { role: "cell", class: name, ...(title && { title }) }, content);
  return [
    cell("name", h("a", { href: clusterLink(cluster) }, cluster.name), cluster.name),
    cell("namespace", cluster.namespace, cluster.namespace),
    cell("status", badge(cluster.state)),
    cell("ready", `${cluster.ready ?? 0}/${cluster.desired ?? 0}`),
    cell("doing", doing(cluster), (cluster.diagnosis ?? cluster.abandoned ?? cluster.lastRestart)?.message),
    cell("owner", cluster.owner?.replace(/^system:serviceaccount:/, ""), cluster.owner),
    cell("resources", briefly(held(cluster)), pairs(held(cluster))),
    cell("age", age((serverNow() - created) / 1000)),
  ];
}

function chosenStates() {
  return filters.state.split(",").filter((state) => states.includes(state));
}

const chips = states.map((state) => {
  const chip = h("button", { type: "button", "data-state": state });
  // Taking the focus would apply what was typed, and the new counts would move the chip from under the pointer.
  chip.onmousedown = (event) => event.preventDefault();
  chip.onclick = () => {
    chip.focus();
    const chosen = chosenStates();
    applyFilters(states.filter((each) => chosen.includes(each) !== (each === state)).join(","));
  };
  return chip;
});
const total = h("span", { id: "total", class: "muted" });
byId("states").append(...chips, total);

/** What an empty list says, with the next step. */
function wayOn() {
  if (Object.values(filters).some(Boolean)) {
    return [h("p", {}, "No cluster matches. ", h("a", { href: listLink({}) }, "Clear the filters"))];
  }
  return [
    h("p", {}, "No clusters, or none that you may see. Launch one, and it shows here at once:"),
    h("code", {}, "muster launch hello --image busybox:1.37 -- echo hello"),
  ];
}

function draw() {
  clearTimeout(batch);
  batch = 0;
  const all = [...(fleet?.entries.values() ?? [])];
  const words = filters.text.toLowerCase().split(/\s+/).filter(Boolean);
  const found = all.filter(({ searchable }) => words.every((each) => searchable.includes(each)));
  const chosen = chosenStates().map((state) => `STATE_${state}`);
  const shown = found.filter(({ cluster }) => !chosen.length || chosen.includes(cluster.state));
  // From the whole list, so that the columns stand still while it is scrolled or searched.
  byId("table").style.setProperty("--longest-name", String(all.reduce((most, { cluster }) => Math.max(most, cluster.name.length), 0)));
  byId("table").classList.toggle("ownerless", !all.some(({ cluster }) => cluster.owner));
  rows.set(shown.sort((a, b) => b.created - a.created || (a.key < b.key ? -1 : 1)));

  /** @type {Record<string, number>} */
  const counts = {};
  for (const { cluster } of found) counts[cluster.state] = (counts[cluster.state] ?? 0) + 1;
  states.forEach((state, i) => {
    chips[i].ariaPressed = String(chosen.includes(`STATE_${state}`));
    show(chips[i], `${state} `, h("b", {}, count(counts[`STATE_${state}`] ?? 0)));
  });
  show(total, fleet?.listed && `${count(shown.length)} of ${count(all.length)}`);
  show(byId("empty"), ...(fleet?.listed && !shown.length ? wayOn() : []));
  if (!filters.namespace) {
    const namespaces = [...new Set(all.map(({ cluster }) => cluster.namespace))].sort().slice(0, namespacesSuggested);
    show(byId("namespaces"), ...namespaces.map((value) => h("option", { value })));
  }
}

/** Reads the fields and the URL, which are ahead of `filters` until the list has started again. */
function applyFilters(state = routedFilters().state) {
  const wanted = { text: field("text").value, namespace: field("namespace").value.trim(), labels: field("labels").value.trim(), state };
  byId("table").scrollTop = 0;
  if (wanted.namespace !== filters.namespace || wanted.labels !== filters.labels) {
    location.hash = listLink(wanted); // The server applies these two, so the list starts again.
    return;
  }
  filters = wanted;
  draw();
  byId("home").setAttribute("href", listLink(filters));
  history.replaceState(null, "", listLink(filters));
}

field("text").oninput = field("namespace").onchange = field("labels").onchange = () => applyFilters();
byId("rows").onclick = (event) => {
  const link = /** @type {Element} */ (event.target).closest("a");
  if (link) left = { scrollTop: byId("table").scrollTop, key: link.hash.slice("#/".length) };
};

/** Drops what an earlier token has fetched. */
export function forgetList() {
  fleet = undefined;
  show(byId("namespaces"));
  draw();
}

/** @param {AbortSignal} signal */
export function followList(signal) {
  const before = filters;
  filters = routedFilters();
  document.title = "Muster";
  byId("home").setAttribute("href", listLink(filters));
  // What is half typed outlasts a visit to another tab.
  for (const id of inputs) if (!fleet || filters[id] !== before[id]) field(id).value = filters[id];
  if (fleet?.scope.namespace !== filters.namespace || fleet.scope.labelSelector !== filters.labels) {
    fleet = new Fleet({ namespace: filters.namespace, labelSelector: filters.labels }, () => (batch ||= setTimeout(draw, batchTime)));
  }
  draw();
  if (left.key) {
    byId("table").scrollTop = left.scrollTop;
    rows.draw();
    rows.focus(left.key);
    left.key = "";
  }
  const ageing = setInterval(() => rows.draw(), 1000);
  signal.addEventListener("abort", () => clearInterval(ageing));
  return fleet.follow(signal);
}
