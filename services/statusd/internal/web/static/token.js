// @ts-check
// The Kubernetes token. It lasts as long as the tab, and is never in a URL.

const key = "muster-token";

/** @param {(storage: Storage) => string | null | void} use */
function stored(use) {
  try {
    return use(sessionStorage) ?? "";
  } catch {
    return ""; // The browser blocks storage, so the token lasts until a reload.
  }
}

let current = stored((storage) => storage.getItem(key));

export function token() {
  return current;
}

/** @param {string} value Empty to forget it. */
export function setToken(value) {
  current = value;
  stored((storage) => (value ? storage.setItem(key, value) : storage.removeItem(key)));
}
