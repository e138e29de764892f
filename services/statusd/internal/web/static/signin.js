// @ts-check
// The form that asks for a token.

import { byId, field, show } from "./dom.js";
import { setToken, token } from "./token.js";

const exposed = location.protocol !== "https:" && !/^(localhost|127(\.\d+){3}|\[::1\])$/.test(location.hostname);

byId("insecure").hidden = !exposed;
field("consent").required = exposed;
byId("forget").hidden = !token();
byId("forget").onclick = () => {
  setToken("");
  location.reload(); // Drops all that the token has fetched.
};

/**
 * Resolves once there is a new token.
 * @param {string} refusal What the server said of the last one.
 * @returns {Promise<void>}
 */
export function signIn(refusal) {
  byId("rejected").hidden = !token();
  show(byId("rejected"), `The token was refused: ${refusal}`);
  setToken("");
  byId("forget").hidden = true;
  byId("sign-in").hidden = false;
  field("token").focus();
  return new Promise((resolve) => {
    byId("sign-in").onsubmit = (event) => {
      event.preventDefault();
      setToken(field("token").value.trim());
      field("token").value = "";
      byId("forget").hidden = false;
      byId("sign-in").hidden = true;
      resolve();
    };
  });
}
