// The pool as a whole, and what this coordinator routes and hears.

import { get } from "./api.js";
import { NONE, amount, bytes, count, percent, temperature } from "./format.js";
import { stateBadge } from "./nodes.js";
import { badge, faint, figures, heading, subheading, table } from "./widgets.js";

/**
 * @typedef {import("./nodes.js").PoolNode} PoolNode
 * @typedef {{name: string, state: string, address: string | null}} Coordinator
 * @typedef {{name: string, serves: boolean, requests: number, under_way: number, failures: number}}
 *   Route
 * @typedef {{name: string, mesh: string, size: number, serves: boolean, nodes: string[]}} Group
 * @typedef {{name: string, role: string, url: string | null}} Peer
 *
 * @typedef {object} Pool
 * @property {string} store
 * @property {Coordinator[]} coordinators
 * @property {Record<string, number>} nodes by state
 * @property {number} cores
 * @property {number} used_cores
 * @property {number} memory
 * @property {number} gpus
 * @property {Record<string, number>} leases by purpose
 * @property {{router: string, nodes: Route[], groups: Group[]}} routing
 * @property {Peer[] | null} discovered
 */

/** @param {{name: string}} row */
const nameOf = (row) => row.name;

/** @param {{serves: boolean}} row */
const servesBadge = ({ serves }) => (serves ? badge("serves", "good") : badge("away", "wary"));

/** @param {Pool} pool */
const sums = ({ nodes, cores, used_cores: used, memory, gpus }) => figures([
  ["Online", count(nodes.online)],
  ["Draining", nodes.draining > 0 && count(nodes.draining)],
  ["In maintenance", nodes.maintenance > 0 && count(nodes.maintenance)],
  ["Offline", nodes.offline > 0 && count(nodes.offline)],
  ["Cores in use", `${count(used)} of ${count(cores)}`],
  ["Memory", bytes(memory)],
  ["GPUs", gpus > 0 && count(gpus)],
]);

/** @param {Pool} pool */
const leaseSums = ({ leases }) => figures([
  ["Jobs", count(leases.jobs)],
  ["Second runs", count(leases.second_runs)],
  ["Checks", count(leases.checks)],
  ["Further ranks", count(leases.further_ranks)],
]);

/** @param {Coordinator[]} coordinators */
const coordinatorTable = (coordinators) => table(coordinators, nameOf, [
  { title: "Coordinator", cell: nameOf },
  { title: "State", cell: stateBadge },
  { title: "Address", cell: (each) => each.address || NONE },
]);

/**
 * An offline node's last report says nothing of it now.
 * @param {PoolNode} node
 */
const reportOf = (node) => (node.state === "offline" ? undefined : node);

/** @param {PoolNode[]} nodes */
const nodeTable = (nodes) => table(nodes, nameOf, [
  { title: "Node", cell: (node) => [node.name, faint(node.trusted ? "" : `${node.provider}'s`)] },
  { title: "State", cell: stateBadge },
  { title: "Region", cell: (node) => node.region || NONE },
  { title: "Cores", isNumber: true, cell: (node) => `${node.used.cores} of ${node.cores}` },
  { title: "Load", isNumber: true, cell: (node) => percent((reportOf(node) || {}).load) },
  {
    title: "Temperature",
    isNumber: true,
    cell: (node) => temperature((reportOf(node) || {}).temperature_celsius),
  },
  { title: "Stake", isNumber: true, cell: (node) => node.stake },
  { title: "Reputation", isNumber: true, cell: (node) => amount(node.reputation) },
]);

/** @param {Route[]} routes */
const routeTable = (routes) => table(routes, nameOf, [
  { title: "Routed to", cell: nameOf },
  { title: "State", cell: servesBadge },
  { title: "Requests", isNumber: true, cell: (route) => count(route.requests) },
  { title: "Under way", isNumber: true, cell: (route) => count(route.under_way) },
  { title: "Failures", isNumber: true, cell: (route) => count(route.failures) },
]);

/** @param {Group[]} groups */
const groupTable = (groups) => table(groups, nameOf, [
  { title: "Group", cell: nameOf },
  { title: "State", cell: servesBadge },
  { title: "Mesh", cell: (group) => group.mesh },
  { title: "Size", isNumber: true, cell: (group) => count(group.size) },
  { title: "Members", cell: (group) => group.nodes.join(", ") },
]);

/** @param {Peer[]} peers */
const peerTable = (peers) => table(peers, (peer) => `${peer.name} ${peer.url}`, [
  { title: "Heard", cell: nameOf },
  { title: "Role", cell: (peer) => peer.role },
  { title: "Address", cell: (peer) => peer.url || NONE },
]);

/** @type {import("./app.js").Page} */
export const poolPage = {
  name: "pool",
  title: "Pool",
  open: () => async () => {
    /** @type {[Pool, {nodes: PoolNode[]}]} */
    const [pool, { nodes }] = await Promise.all([get("v1/pool"), get("v1/nodes")]);
    const { routing, discovered } = pool;
    return [
      heading("Pool", badge(pool.store === "sqlite" ? "SQLite" : "PostgreSQL")),
      sums(pool),
      subheading("Leases"),
      leaseSums(pool),
      subheading("Coordinators"),
      coordinatorTable(pool.coordinators),
      subheading("Routing", badge(routing.router)),
      routing.nodes.length ? routeTable(routing.nodes) : faint("No request has been routed."),
      routing.groups.length > 0 && subheading("Mesh groups"),
      routing.groups.length > 0 && groupTable(routing.groups),
      subheading("Discovery"),
      !discovered && faint("It is switched off."),
      discovered && (discovered.length ? peerTable(discovered) : faint("No other node is heard.")),
      subheading("Nodes"),
      nodes.length ? nodeTable(nodes) : faint("None has joined."),
    ];
  },
};
