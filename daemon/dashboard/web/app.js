// The frame: which page is shown, refreshing it, signing in, and saying when the daemon has gone.

import { CallError, hasToken, setToken } from "./api.js";
import { devicesPage } from "./devices.js";
import { html, show } from "./dom.js";
import { time } from "./format.js";
import { jobsPage } from "./jobs.js";
import { marketPage } from "./market.js";
import { modelsPage } from "./models.js";
import { nodesPage } from "./nodes.js";
import { poolPage } from "./pool.js";
import { button, empty } from "./widgets.js";

/**
 * What a page is told when it is opened at #/NAME?QUERY.
 * @typedef {object} Visit
 * @property {URLSearchParams} query
 * @property {(action: () => unknown) => Promise<void>} act runs what a button does, shows its
 *   failure, and refreshes the page
 */

/**
 * A view asks the daemon and gives all of a page's content. It is called about once a second, and
 * never while an earlier call is under way.
 * @typedef {() => Promise<import("./dom.js").Child[]>} View
 * @typedef {{name: string, title: string, open: (visit: Visit) => View}} Page
 */

/** @type {Page[]} */
const pages = [devicesPage, modelsPage, jobsPage, nodesPage, poolPage, marketPage];

const REFRESH_MS = 1000;

/** @param {string} id */
const part = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const content = part("page");
const tokenField = /** @type {HTMLInputElement} */ (part("token"));

/** @param {unknown} error */
const wordsOf = (error) => (error instanceof Error ? error.message : String(error));

/** The page that is open. A late answer for an earlier one changes nothing. */
class Session {
  /** @param {Page} page @param {URLSearchParams} query */
  constructor(page, query) {
    this.isOpen = true;
    this.shownAt = 0;
    this.outage = "";
    this.refusal = "";
    this.wake = () => {};
    this.isStale = false;
    this.view = page.open({ query, act: (action) => this.act(action) });
  }

  /** @param {() => unknown} action */
  async act(action) {
    this.refusal = "";
    try {
      await action();
    } catch (error) {
      this.refusal = wordsOf(error);
    }
    this.isStale = true;
    this.wake();
  }

  showNotices() {
    const since = this.shownAt ? ` This is how it was at ${time(this.shownAt)}.` : "";
    show(part("notices"), [
      this.outage && html("p", { class: "notice wary" }, `${this.outage}${since} Trying again…`),
      this.refusal && html("p", { class: "notice bad" },
        html("span", {}, this.refusal), button("Dismiss", () => this.act(() => {}))),
    ]);
    content.classList.toggle("stale", this.outage !== "");
  }

  /** @param {unknown} error */
  fail(error) {
    const status = error instanceof CallError ? error.status : -1;
    if (status === 401) {
      askForToken(hasToken() ? "That token is wrong, has expired or was revoked." : "");
    } else if (status === 0 || status >= 500 || status === 429) {
      this.outage = status ? `The daemon says: ${wordsOf(error)}.` : wordsOf(error);
      if (!this.shownAt) show(content, []);
    } else {
      const title = status === 403 ? "This token may not see that" : "That cannot be shown";
      show(content, [empty(title, wordsOf(error))]);
    }
  }

  async refresh() {
    try {
      const children = await this.view();
      if (!this.isOpen) return;
      this.outage = "";
      this.shownAt = Date.now();
      show(content, children);
    } catch (error) {
      if (!this.isOpen) return;
      this.outage = "";
      this.fail(error);
    }
    content.removeAttribute("aria-busy");
    if (this.isOpen) this.showNotices();
  }

  async run() {
    content.setAttribute("aria-busy", "true");
    content.replaceChildren(html("p", { class: "loading" }, "Loading…"));
    this.showNotices();
    while (this.isOpen) {
      this.isStale = false;
      if (!document.hidden || !this.shownAt) await this.refresh();
      if (this.isStale) continue;
      await new Promise((resolve) => {
        this.wake = () => resolve(undefined);
        setTimeout(resolve, REFRESH_MS);
      });
    }
  }
}

/** @type {Session | undefined} */
let session;

/** @param {boolean} asks whether the form is shown in place of a page */
function closePage(asks) {
  if (session) session.isOpen = false;
  content.replaceChildren();
  part("notices").replaceChildren();
  part("sign-in").hidden = !asks;
  part("sign-out").hidden = !hasToken();
}

/** @param {string} refusal */
function askForToken(refusal) {
  setToken("");
  closePage(true);
  part("refusal").textContent = refusal;
  tokenField.focus();
}

function openPage() {
  const [name, query] = location.hash.replace(/^#\/?/, "").split("?");
  const page = pages.find((each) => each.name === name) || pages[0];
  document.title = `${page.title} · Motley`;
  show(part("pages"), pages.map((each) =>
    html("a", { "href": `#/${each.name}`, "aria-current": each === page && "page" }, each.title)));
  closePage(false);
  session = new Session(page, new URLSearchParams(query));
  session.run();
}

part("sign-in").onsubmit = (event) => {
  event.preventDefault();
  const text = tokenField.value.trim();
  tokenField.value = "";
  if (!/^[!-~]+$/.test(text)) {
    askForToken("That is not a token: it has spaces or unusual characters.");
    return;
  }
  setToken(text);
  openPage();
};
part("sign-out").onclick = () => askForToken("");
window.onhashchange = openPage;
document.onvisibilitychange = () => session && session.wake();
openPage();
