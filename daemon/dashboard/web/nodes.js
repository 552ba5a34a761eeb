// The nodes of the pool, and what jobs use of them.

import { call, get, path } from "./api.js";
import { html } from "./dom.js";
import { bytes, count, time } from "./format.js";
import { badge, button, empty, facts, group, heading, meter } from "./widgets.js";

/**
 * @typedef {object} PoolNode
 * @property {string} name
 * @property {string} state
 * @property {number} cores
 * @property {number} memory
 * @property {{name: string, memory: number}[]} gpus
 * @property {{cores: number, memory: number, gpus: number}} used
 * @property {number} jobs
 * @property {string[]} kinds
 * @property {string[]} models
 * @property {boolean} trusted
 * @property {string} provider
 * @property {string} region
 * @property {string} stake
 * @property {number} reputation
 * @property {number | null} load
 * @property {number | null} temperature_celsius
 * @property {string} seen_at
 */

/** @type {Record<string, string>} */
const TONES = { online: "good", draining: "wary", maintenance: "wary" };
const ACTIONS = { online: "Put online", draining: "Drain", maintenance: "Maintenance" };

/** @param {{state: string}} node */
export const stateBadge = ({ state }) => badge(state, TONES[state] || "bad");

/**
 * @param {string} label
 * @param {number} used
 * @param {number} all
 * @param {(amount: number) => string} format
 */
const use = (label, used, all, format) =>
  meter(label, all && used / all, `${format(used)} of ${format(all)}`);

/** @param {PoolNode} node @param {import("./app.js").Visit} visit */
function controls({ name, state }, { act }) {
  const where = path`v1/nodes/${name}`;
  if (state === "offline") {
    return [button("Forget", () => confirm(`Forget ${name}?`) && act(() => call("DELETE", where)))];
  }
  return Object.entries(ACTIONS).map(([wanted, text]) => wanted !== state &&
    button(text, () => act(() => call("PATCH", where, { state: wanted }))));
}

/** @param {PoolNode} node @param {import("./app.js").Visit} visit */
const nodeCard = (node, visit) =>
  html("section", { "class": "card", "data-key": node.name },
    html("div", { class: "heading" }, html("h2", {}, node.name), stateBadge(node)),
    use("Cores", node.used.cores, node.cores, count),
    use("Memory", node.used.memory, node.memory, bytes),
    node.gpus.length > 0 && use("GPUs", node.used.gpus, node.gpus.length, count),
    facts([
      node.state === "offline" ? ["Last seen", time(node.seen_at)] : ["Jobs", count(node.jobs)],
      ["Provider", node.trusted ? node.provider : `${node.provider}, a stranger`],
      ["Models", node.models.join(", ")],
      ["Kinds of job", node.kinds.join(", ")],
      ["GPUs", node.gpus.map((gpu) => `${gpu.name} (${bytes(gpu.memory)})`).join(", ")],
    ]),
    group(...controls(node, visit)));

/** @type {import("./app.js").Page} */
export const nodesPage = {
  name: "nodes",
  title: "Nodes",
  open: (visit) => async () => {
    /** @type {{nodes: PoolNode[]}} */
    const { nodes } = await get("v1/nodes");
    return [
      heading("Nodes"),
      nodes.length
        ? html("div", { class: "cards" }, ...nodes.map((node) => nodeCard(node, visit)))
        : empty("No nodes", "Jobs wait until one joins."),
    ];
  },
};
