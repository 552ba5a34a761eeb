// The first page: the daemon's figures, its devices, and what they are running.

import { get } from "./api.js";
import { html } from "./dom.js";
import { bytes, count, duration, energy, percent, temperature, time } from "./format.js";
import { openTimeline } from "./timeline.js";
import { badge, empty, facts, faint, figures, heading, meter } from "./widgets.js";

/**
 * @typedef {object} Device
 * @property {string} name
 * @property {string} kind
 * @property {string} description
 * @property {boolean} simulated
 * @property {number} load
 * @property {number} busy_seconds
 * @property {number} regions
 * @property {number | null} energy_joules
 * @property {number | null} temperature_celsius
 * @property {number | null} memory_used_bytes
 * @property {number | null} memory_limit_bytes
 */

/**
 * @typedef {object} Statistics
 * @property {string} version
 * @property {string} started_at
 * @property {boolean} draining
 * @property {string} policy
 * @property {number} threads
 * @property {number} resident_bytes
 * @property {{requests: number, connections: number}} http
 * @property {Device[]} devices
 */

/** @param {Device} device */
function deviceCard(device) {
  const { memory_used_bytes: used, memory_limit_bytes: limit } = device;
  const { energy_joules: joules, temperature_celsius: celsius } = device;
  return html("section", { "class": "card", "data-key": device.name },
    html("div", { class: "heading" },
      html("h2", {}, device.name),
      device.simulated && badge("simulated", "wary"),
      badge(device.kind)),
    faint(device.description),
    meter("Load", device.load, percent(device.load)),
    used !== null && limit !== null &&
      meter("Memory", used / limit, `${bytes(used)} of ${bytes(limit)}`),
    facts([
      ["Regions run", count(device.regions)],
      ["Busy for", duration(device.busy_seconds)],
      ["Memory", used !== null && limit === null && bytes(used)],
      ["Energy", joules !== null && energy(joules)],
      ["Temperature", celsius !== null && temperature(celsius)],
    ]));
}

/** @type {import("./app.js").Page} */
export const devicesPage = {
  name: "devices",
  title: "Devices",
  open(visit) {
    const timeline = openTimeline(visit);
    return async () => {
      /** @type {[Statistics, import("./dom.js").Child[]]} */
      const [all, lanes] = await Promise.all([get("v1/stats"), timeline()]);
      return [
        heading("Devices",
          all.draining && badge("shutting down", "wary"),
          faint(`motleyd ${all.version}, up since ${time(all.started_at)}`)),
        figures([
          ["Policy", all.policy],
          ["Threads", count(all.threads)],
          ["Resident memory", bytes(all.resident_bytes)],
          ["Requests", count(all.http.requests)],
        ]),
        all.devices.length
          ? html("div", { class: "cards" }, ...all.devices.map(deviceCard))
          : empty("No devices", "The daemon's plugins offer none."),
        ...lanes,
      ];
    };
  },
};
