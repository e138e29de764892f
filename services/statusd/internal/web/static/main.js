// @ts-check
// Chooses the view, and runs it while the tab can be seen.

import { clearBanner } from "./banner.js";
import { followCluster, forgetCluster } from "./cluster.js";
import { byId } from "./dom.js";
import { followList, forgetList } from "./list.js";
import { routedCluster } from "./route.js";
import { RpcError } from "./rpc.js";
import { signIn, takeTokenFromLink } from "./signin.js";

let running = new AbortController();

async function run() {
  running.abort();
  // A browser opens six HTTP/1.1 connections to a host, so six idle tabs' streams would block a seventh.
  if (document.hidden || !byId("sign-in").hidden) return;
  running = new AbortController();
  const cluster = routedCluster();
  byId("list").hidden = Boolean(cluster);
  byId("cluster").hidden = !cluster;
  clearBanner();
  try {
    await (cluster ? followCluster(cluster, running.signal) : followList(running.signal));
  } catch (error) {
    if (!(error instanceof RpcError)) throw error;
    running.abort();
    byId("list").hidden = byId("cluster").hidden = true;
    clearBanner();
    forgetList();
    forgetCluster();
    await signIn(error.message);
    run();
  }
}

function navigate() {
  takeTokenFromLink();
  run();
}

addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", run);
navigate();
