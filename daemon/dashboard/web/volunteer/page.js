// The form in which the user agrees, and the figures while the device works.

import { amount, count, several } from "../format.js";
import { Coordinator } from "./coordinator.js";
import { Link } from "./link.js";

/** The second is for pay that comes later, as that of a result which is checked does. */
const RECOUNT_MS = 500, QUIET_RECOUNT_MS = 10000;

/** @param {string} id */
const field = (id) => /** @type {HTMLInputElement} */ (document.getElementById(id));

/** @param {string} id @param {string} text */
function write(id, text) {
  if (field(id).textContent !== text) field(id).textContent = text;
}

/**
 * A bid or a stake moves credit, but does not spend it.
 * @param {any} account
 */
const wealthOf = (account) =>
  ["cash", "held", "escrowed", "stake"].reduce((sum, key) => sum + Number(account[key]), 0);

/** @type {Link | undefined} */
let link;

/** @type {{release(): Promise<void>} | undefined} */
let wakeLock;

/** A phone suspends the page once its screen is dark. Only a secure page may prevent that. */
async function keepAwake() {
  const locks = Reflect.get(navigator, "wakeLock");
  if (wakeLock) wakeLock.release();
  wakeLock = undefined;
  if (locks && link && !link.hasEnded) wakeLock = await locks.request("screen").catch(() => {});
}

/** @param {Link} shown */
function describeState(shown) {
  if (shown.hasEnded) return "Stopped";
  if (shown.failures) return "No answer from the pool; trying again";
  if (!shown.member) return "Joining";
  if (shown.running()) return `Running ${several(shown.running(), "job")}`;
  return shown.state === "online" ? "Waiting for a job" : `Set aside by the pool (${shown.state})`;
}

/** @param {Link} shown */
function showWork(shown) {
  write("state", describeState(shown));
  write("done", count(shown.done));
  write("undone", count(shown.undone));
  write("warning", shown.warning);
  write("refusal", shown.refusal);
  field("work").hidden = false;
  field("stop").hidden = shown.hasEnded;
  field("consent").hidden = !shown.hasEnded;
}

/** @param {Link} shown @param {any} first the account when the user agreed */
async function followAccount(shown, first) {
  let account = first, counted = 0, countedMs = Date.now();
  while (link === shown) {
    write("earned", amount(Math.round((wealthOf(account) - wealthOf(first)) * 1e9) / 1e9));
    write("balance", amount(Number(account.cash)));
    write("identity", `This device is the node ${shown.name}. The credit is what the account of ` +
      `${account.owner} has gained since you agreed, from all of its devices.`);
    await new Promise((resume) => setTimeout(resume, RECOUNT_MS));
    const isDue = !shown.hasEnded && Date.now() - countedMs > QUIET_RECOUNT_MS;
    if (counted === shown.done && !isDue) continue;
    counted = shown.done;
    countedMs = Date.now();
    ({ account } = await shown.coordinator.account().catch(() => ({ account })));
  }
}

async function start() {
  const token = field("token").value.trim();
  if (typeof WebAssembly !== "object") throw new Error("This browser has no WebAssembly.");
  if (!/^[!-~]+$/.test(token)) throw new Error("That is not a token.");
  const coordinator = new Coordinator(token);
  const { account, trusted } = await coordinator.account();
  if (trusted) {
    throw new Error("That token is the house's, whose nodes check the results of others. " +
      "A browser needs a worker's token of another owner than admin.");
  }
  const pledge = { cores: Number(field("cores").value), memory: Number(field("memory").value) };
  /** @type {Link} */
  const started = new Link(coordinator, pledge.cores, pledge.memory * 2 ** 20,
    () => link === started && showWork(started));
  link = started;
  field("agree").checked = false;
  followAccount(started, account);
  started.run().finally(keepAwake);
  keepAwake();
}

field("cores").max = String(navigator.hardwareConcurrency || 1);
field("consent").onsubmit = async (event) => {
  event.preventDefault();
  field("start").disabled = true;
  write("refusal", "");
  await start().catch((error) => write("refusal", error.message));
  field("start").disabled = false;
};
field("stop").onclick = () => link && link.stop();
addEventListener("pagehide", () => link && link.abandon());
document.addEventListener("visibilitychange", keepAwake);
