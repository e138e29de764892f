// @ts-check
// A copy of the server's clusters, kept current by a list and a watch.

import { showConnected } from "./banner.js";
import { bare } from "./format.js";
import { repeat } from "./retry.js";
import { asRpcError, call, RpcError, watchClusters } from "./rpc.js";

/** @typedef {{key: string, cluster: Cluster, created: number, searchable: string}} Entry */

/**
 * @param {Cluster} cluster
 * @returns {Entry}
 */
function entryOf(cluster) {
  const key = `${cluster.namespace}/${cluster.name}`;
  const searchable = [cluster.name, cluster.owner, bare(cluster.diagnosis?.cause), bare(cluster.lastRestart?.cause)].join("\n").toLowerCase();
  return { key, cluster, created: Date.parse(cluster.createTime), searchable };
}

export class Fleet {
  /** @type {Map<string, Entry>} */
  entries = new Map();
  listed = false;
  #epoch = "";
  #revision = "0";
  #nextList = 0;
  #changed;

  /**
   * @param {{namespace: string, labelSelector: string}} scope
   * @param {() => void} changed
   */
  constructor(scope, changed) {
    this.scope = scope;
    this.#changed = changed;
  }

  /**
   * A later call resumes where this one stopped.
   * @param {AbortSignal} signal
   */
  follow(signal) {
    return repeat(signal, async () => {
      if (Date.now() >= this.#nextList) await this.#list(signal);
      await this.#watch(signal);
    });
  }

  /** @param {AbortSignal} signal */
  async #list(signal) {
    const entries = new Map();
    const request = { ...this.scope, pageSize: 1000 };
    const first = await call("ListClusters", request, signal);
    for (let page = first; ; ) {
      for (const entry of (page.clusters ?? []).map(entryOf)) entries.set(entry.key, entry);
      // The first list shows as it arrives. A later one replaces the old only when it is whole.
      if (!this.listed) {
        this.entries = entries;
        this.#changed();
      }
      if (!page.nextPageToken) break;
      // Another replica may answer, and must not be behind the revision that the watch starts from.
      page = await call("ListClusters", { ...request, pageToken: page.nextPageToken, epoch: first.epoch, minRevision: first.revision }, signal);
    }
    this.entries = entries;
    this.listed = true;
    this.#epoch = first.epoch;
    this.#revision = first.revision ?? "0";
    // A cluster that expires, or whose labels stop matching, sends no message. A long list is repeated less often.
    this.#nextList = Date.now() + Math.max(60_000, 30 * entries.size);
    this.#changed();
  }

  /**
   * Returns when it is time to list again.
   * @param {AbortSignal} signal
   */
  async #watch(signal) {
    const done = new AbortController();
    let heard = Date.now();
    // Three heartbeats have not come.
    const isDead = () => Date.now() - heard > 15_000;
    // One long timer would stand still while the computer sleeps.
    const timer = setInterval(() => (Date.now() >= this.#nextList || isDead()) && done.abort(), 1000);
    const request = { ...this.scope, epoch: this.#epoch, afterRevision: this.#revision, notices: true, heartbeats: true };
    try {
      for await (const { cluster, staleness } of watchClusters(request, AbortSignal.any([signal, done.signal]))) {
        heard = Date.now();
        if (cluster) this.#apply(cluster);
        else showConnected(staleness);
      }
    } catch (error) {
      if (done.signal.aborted && isDead()) throw new RpcError({ code: "unavailable", message: "no heartbeat for 15 s" });
      if (done.signal.aborted) return;
      // The log was restored or recreated, so our revisions mean nothing.
      if (asRpcError(error).code === "failed_precondition") this.#nextList = 0;
      throw error;
    } finally {
      clearInterval(timer);
      done.abort();
    }
  }

  /** @param {Cluster} cluster */
  #apply(cluster) {
    this.#revision = cluster.revision;
    const entry = entryOf(cluster);
    // A later page of the list may be ahead of the watch.
    if (BigInt(cluster.revision) <= BigInt(this.entries.get(entry.key)?.cluster.revision ?? 0)) return;
    this.entries.set(entry.key, entry);
    this.#changed();
  }
}
