// @ts-check
// The API's values as people read them.

import { h } from "./dom.js";

/**
 * CAUSE_OOM_KILLED is OOM_KILLED, as on the command line.
 * @param {string | undefined} value
 */
export function bare(value) {
  return (value ?? "").replace(/^[A-Z]+_/, "");
}

/**
 * STAGE_PULLING is Pulling.
 * @param {string | undefined} value
 */
export function word(value) {
  return bare(value).charAt(0) + bare(value).slice(1).toLowerCase().replaceAll("_", " ");
}

/** @param {string | undefined} duration */
export function seconds(duration) {
  return parseFloat(duration ?? "0");
}

/**
 * The seconds from one time to another.
 * @param {string} from
 * @param {string} to
 */
export function between(from, to) {
  return (Date.parse(to) - Date.parse(from)) / 1000;
}

/**
 * Whole seconds, in the two largest units.
 * @param {number} total
 */
export function span(total) {
  const whole = Math.max(0, Math.floor(total));
  /** @type {(large: number, unit: string, small: number, subunit: string) => string} */
  const pair = (large, unit, small, subunit) => {
    const rest = Math.floor((whole % large) / small);
    return Math.floor(whole / large) + unit + (rest ? ` ${rest}${subunit}` : "");
  };
  if (whole >= 86400) return pair(86400, "d", 3600, "h");
  if (whole >= 3600) return pair(3600, "h", 60, "m");
  return whole >= 60 ? pair(60, "m", 1, "s") : `${whole}s`;
}

/**
 * Like span, with fractions where they matter.
 * @param {number} total
 */
export function fineSpan(total) {
  return total < 10 ? `${Number(Math.max(0, total).toFixed(total < 1 ? 2 : 1))}s` : span(total);
}

/** @param {string} time */
export function moment(time) {
  return new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}

/** @param {number} n */
export function count(n) {
  return n.toLocaleString("en");
}

/** @param {Record<string, string> | undefined} map */
export function pairs(map) {
  return Object.entries(map ?? {}).map(([key, value]) => `${key}=${value}`).sort().join(", ");
}

/** @param {string} state */
export function badge(state) {
  return h("span", { class: "badge", "data-state": bare(state) }, bare(state));
}

/** @param {string | undefined} value */
export function cause(value) {
  return value && h("span", { class: "cause" }, bare(value));
}
