// The market: prices by resource, one book's depth and history, and accounts.

import { get, path } from "./api.js";
import { depthChart, priceChart } from "./charts.js";
import { html } from "./dom.js";
import { NONE, amount } from "./format.js";
import { badge, button, faint, group, heading, subheading, table } from "./widgets.js";

/** @typedef {Record<string, string>} Row amounts are decimal texts, or null */

const STEPS = { Minutes: "1min", Hours: "1h", Days: "24h" };

/** @param {Record<string, string>} titles by key @returns {import("./widgets.js").Column<Row>[]} */
const amounts = (titles) => Object.entries(titles).map(([key, title]) =>
  ({ title, isNumber: true, cell: (row) => row[key] || NONE }));

/** @param {Row} book */
const nameOf = ({ resource, region }) => (region ? `${resource} in ${region}` : resource);

/** @param {Row[]} books */
const bookTable = (books) => table(books, nameOf, [
  {
    title: "Resource",
    cell: (book) => html("a",
      { href: path`#/market?resource=${book.resource}&region=${book.region}` }, nameOf(book)),
  },
  {
    title: "In use",
    isNumber: true,
    cell: (book) => `${amount(Number(book.in_use))} of ${amount(Number(book.capacity))}`,
  },
  ...amounts({ demand_factor: "Demand", spot: "Spot", bid: "Bid", ask: "Ask", last: "Last" }),
]);

/** @param {Row[]} accounts */
const accountTable = (accounts) => table(accounts, (account) => account.owner, [
  { title: "Owner", cell: (account) => [account.owner, faint(account.sponsored && "sponsored")] },
  ...amounts({ cash: "Cash", held: "Held by bids", escrowed: "In escrow" }),
  ...amounts({ allowance: "Allowance", stake: "Stake" }),
]);

/** @param {string} title @param {import("./dom.js").Child[]} children */
const card = (title, ...children) =>
  html("section", { "class": "card", "data-key": title }, html("h2", {}, title), ...children);

/** @type {import("./app.js").Page} */
export const marketPage = {
  name: "market",
  title: "Market",
  open({ query, act }) {
    let step = STEPS.Minutes;
    return async () => {
      const [market, { stats }, { accounts }] = await Promise.all(
        ["v1/market", "v1/market/stats", "v1/market/accounts"].map(get));
      const resource = query.get("resource") || "core";
      const [first = { region: "" }] = market.nodes;
      const region = query.has("region") ? query.get("region") : first.region;
      const book = path`resource=${resource}&region=${region}`;
      const [{ levels }, { prices }] = await Promise.all(
        [`v1/market/depth?${book}`, `v1/market/history?${book}&step=${step}`].map(get));
      return [
        heading("Market", badge(market.market)),
        stats.length > 0 && bookTable(stats),
        subheading(nameOf({ resource, region }), group(...Object.entries(STEPS).map(
          ([text, length]) => button(text, () => act(() => (step = length)), length === step)))),
        html("div", { class: "cards wide" },
          card("Price", prices.length ? priceChart(prices) : faint("Nothing has been traded.")),
          card("Depth", levels.length ? depthChart(levels) : faint("No order is open."))),
        subheading("Accounts"),
        accountTable(accounts),
      ];
    };
  },
};
