"""The dashboard in headless Chromium, against a real daemon. scripts/test-dashboard runs this."""

import contextlib
import shutil
import socket
import sqlite3
import sys
from pathlib import Path

import harness as h
import numpy as np
from market.exchange import Exchange
from motleyd import Daemon, until
from playwright.sync_api import expect, sync_playwright
from pooled.farm import Farm
from relay import Relay

SHOTS = Path(sys.argv[1]).resolve() if sys.argv[1:] else None
HOSTILE = "<img src=x onerror=alert(1)>"
PAGES = ("Devices", "Models", "Jobs", "Nodes", "Pool", "Market")
X = h.floats([[1, -2, 3]])


@contextlib.contextmanager
def visit(daemon, token=None, complaints=(), **options):
    """Fails if the page throws, breaks its policy, calls another origin or has a token in a URL."""
    urls, problems = [], []
    with browser.new_context(**options) as context:
        page = context.new_page()
        page.set_default_timeout(30_000)
        context.on("request", lambda request: urls.append(request.url))
        page.on("framenavigated", lambda frame: urls.append(frame.url))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("console", lambda message: problems.append(message.text))
        page.on(
            "dialog",
            lambda dialog: (dialog.type == "confirm" or problems.append("alert"), dialog.accept()),
        )
        page.goto(f"{daemon.url}/#/jobs")
        if token:
            sign_in(page, token)
            expect(page.get_by_role("heading", name="Jobs", exact=True)).to_be_visible()
        yield page
        assert not context.cookies()
    assert urls and all(url.startswith(f"{daemon.url}/") for url in urls), urls
    assert not any((token or daemon.token) in url for url in urls)
    expected = ("Failed to load resource", *complaints)
    assert not [text for text in problems if not any(part in text for part in expected)], problems


def sign_in(page, token):
    page.get_by_label("Token").fill(token)
    page.get_by_label("Token").press("Enter")


def go(page, title):
    page.locator("nav").get_by_text(title).click()
    expect(page.locator("main h1")).to_have_text(title)


def shows(page, *texts):
    for text in texts:
        expect(page.locator("body")).to_contain_text(text, use_inner_text=True)


def shoot(page, name):
    if SHOTS:
        page.screenshot(path=SHOTS / f"{name}.png", full_page=True)


def submit(daemon, model=None, x=X, **job):
    model = daemon.put(Path(model or h.negation()).read_bytes())
    return daemon.submit(kind="inference", model=model, inputs={"x": daemon.put(x)}, **job)


def infer(daemon, name, times=1, x=X):
    tensor = {"name": "x", "datatype": "FP32", "shape": x.shape, "data": x.ravel().tolist()}
    for _ in range(times):
        daemon.call("POST", f"/v2/models/{name}/infer", {"inputs": [tensor]})


def pool(*flags, node="here"):
    Path("models").mkdir(exist_ok=True)
    return Daemon("--models", Path("models").resolve(), *flags, settings={"daemon.name": node})


def test_it_asks_for_a_token_and_tells_a_wrong_or_revoked_one():
    with pool() as daemon, visit(daemon) as page:
        shows(page, "Paste a token")
        sign_in(page, "é")
        shows(page, "not a token")
        sign_in(page, "wrong")
        shows(page, "That token is wrong")
        shoot(page, "wrong-token")
        sign_in(page, daemon.token)
        shows(page, "No jobs")
        page.reload()
        shows(page, "No jobs")
        page.get_by_text("Sign out").click()
        page.reload()
        shows(page, "Paste a token")

        sign_in(page, daemon.add_owner("visitor", "client"))
        shows(page, "This token may not see that")
        page.get_by_text("Sign out").click()
        made = daemon.call("POST", "/v1/tokens", {"owner": "ada"})
        sign_in(page, made["token"])
        go(page, "Nodes")
        page.get_by_role("button", name="Drain").click()
        expect(page.locator(".notice.bad")).to_contain_text("admin")
        daemon.call("DELETE", f"/v1/tokens/{made['id']}")
        shows(page, "was revoked")
        expect(page.locator("main")).to_be_empty()


def test_loading_and_empty_pages_say_so():
    with pool() as daemon, visit(daemon, daemon.token) as page:
        shows(page, "No jobs")
        shoot(page, "empty")
        go(page, "Models")
        shows(page, "No models")
        held = []
        page.route("**/v1/stats", lambda route: held.append(route), times=1)
        page.locator("nav").get_by_text("Devices").click()
        shows(page, "Loading…")
        until(lambda: page.title() and held)[0].continue_()
        shows(page, "Nothing has run yet", "cpu")
        page.goto(f"{daemon.url}/#/jobs?id=unknown")
        shows(page, "That cannot be shown")


def test_requests_show_in_the_statistics_and_the_timeline():
    h.negation("models/neg.onnx")
    with pool() as daemon, visit(daemon, daemon.token) as page:
        go(page, "Models")
        infer(daemon, "neg", 7)
        expect(page.locator("td[data-title=Answered]")).to_have_text("7")
        go(page, "Devices")
        expect(page.locator("rect.region").first).to_be_visible()
        page.get_by_role("button", name="Pause").click()
        shows(page, "paused")
        still = page.locator(".timeline").inner_html()
        infer(daemon, "neg")
        for _ in range(2):
            page.wait_for_event("response", lambda response: "stats" in response.url)
        assert page.locator(".timeline").inner_html() == still
        expect(page.get_by_role("button", name="Pause")).to_be_focused()
        page.get_by_role("button", name="Pause").click()
        page.get_by_role("button", name="10 ms").click()
        shows(page, "latest work")
        expect(page.locator("rect").first).to_be_visible()


def test_jobs_are_followed_cancelled_filtered_and_paged():
    with pool() as daemon, visit(daemon, daemon.token) as page:
        go(page, "Nodes")
        page.get_by_role("button", name="Drain").click()
        shows(page, "draining")
        kept, dropped = submit(daemon, name="kept"), submit(daemon, name="dropped")
        go(page, "Jobs")
        shows(page, until(lambda: daemon.job(kept)["reason"]))
        page.get_by_role("row", name="dropped").get_by_role("button", name="Cancel").click()
        expect(page.get_by_role("row", name="dropped")).to_contain_text("cancelled")
        assert [daemon.job(each)["state"] for each in (kept, dropped)] == ["queued", "cancelled"]

        page.get_by_role("link", name="kept").click()
        shows(page, "Attempts")
        daemon.call("PATCH", "/v1/nodes/here", {"state": "online"})
        shows(page, "completed", "100%", daemon.wait(kept)["outputs"]["y"])
        lines = daemon.call("GET", f"/v1/jobs/{kept}/logs")["lines"]
        assert lines
        expect(page.locator(".line span:last-child")).to_have_text([each["text"] for each in lines])

        for _ in range(50):
            submit(daemon)
        go(page, "Jobs")
        expect(page.locator("tbody tr")).to_have_count(50)
        page.get_by_role("link", name="Older").click()
        expect(page.locator("tbody a")).to_have_text(["dropped", "kept"])
        page.get_by_role("link", name="cancelled").click()
        expect(page.locator("tbody a")).to_have_text(["dropped"])


def test_the_market_shows_depth_prices_and_accounts():
    with Exchange("spot") as rig:
        paula, ada = rig.provider(), rig.funded("ada", 1000)
        for minute, price in enumerate([20, 22, 21, 25, 24]):
            for offset in 0, 1:
                rig.order(paula, "sell", 1, price + offset), rig.order(ada, "buy", 1, type="market")
            with contextlib.closing(sqlite3.connect(rig.data / "store.sqlite")) as store, store:
                store.execute("UPDATE market_prices SET minute = minute - ?", [100 + minute])
        for step in range(1, 5):
            rig.order(ada, "buy", step, 24 - step), rig.order(paula, "sell", 2, 25 + step)
        with visit(rig, ada) as page:
            go(page, "Market")
            shows(page, "core in north", "spot", rig.account("ada")["cash"])
            expect(page.locator(".depth title")).to_have_text(
                ["10 to buy, from 23", "8 to sell, from 26"]
            )
            expect(page.locator(".range title").last).to_contain_text("25")
            expect(page.locator("td[data-title=Owner]")).to_have_text(["ada"])
            shoot(page, "market")
            page.get_by_role("link", name="core in north").click()
            page.get_by_role("button", name="Days").click()
            until(lambda: page.locator(".range").count() in (1, 2))
            job = rig.wait(rig.probe(ada))
            page.goto(f"{rig.url}/#/jobs?id={job['id']}")
            expect(page.locator("td[data-title=Cost]")).to_have_text(job["cost"])


def test_the_pool_shows_nodes_come_serve_and_go():
    Path("served").mkdir()
    h.negation("served/neg.onnx")
    with Farm(name="hub") as hub, visit(hub, hub.token) as page:
        go(page, "Market")
        go(page, "Pool")
        shows(page, "None has joined", "No request has been routed", "It is switched off")
        expect(page.get_by_role("row", name="hub")).to_contain_text(hub.url)
        settings = {"pool__region": "north", "pool__group": "pair"}
        worker = hub.worker("far", "--models", Path("served").resolve(), **settings)
        expect(page.locator("td[data-title=Region]")).to_have_text("north")
        expect(page.locator("td[data-title=Members]")).to_have_text("far")
        expect(page.locator("td[data-title=Load]")).to_contain_text("%")
        expect(page.locator("td[data-title=Requests]")).to_have_text("0")
        infer(hub, "neg", 3)
        expect(page.locator("td[data-title=Requests]")).to_have_text("3")
        shoot(page, "pool")
        worker.stop()
        expect(page.get_by_role("row", name="north")).to_contain_text("offline")
        expect(page.locator("td[data-title=Load]")).to_have_text("–")
        go(page, "Nodes")
        shows(page, "offline", "Last seen")
        expect(page.locator("main button")).to_have_text(["Forget"])
        page.get_by_role("button", name="Forget").click()
        shows(page, "No nodes")


def test_names_stay_text():
    h.negation(f"models/{HOSTILE}.onnx")
    x, y = h.value("x", ["N", 3]), h.value(HOSTILE, ["N", 3])
    named = h.save_model("named.onnx", [h.node("Neg", ["x"], HOSTILE)], [x], [y])
    unknown = h.save_model("unknown.onnx", [h.node(HOSTILE, ["x"], HOSTILE)], [x], [y])
    with pool(node=HOSTILE) as daemon, visit(daemon, daemon.token) as page:
        good, bad = submit(daemon, named, name=HOSTILE), submit(daemon, unknown)
        daemon.wait(good), daemon.wait(bad, "failed")
        for place, where in [
            ("jobs", "tbody a"),
            (f"jobs?id={good}", "dt"),
            (f"jobs?id={bad}", "p.bad"),
            (f"jobs?id={bad}", ".line"),
            ("models", "td"),
            ("nodes", "h2"),
            ("pool", "td"),
        ]:
            page.goto(f"{daemon.url}/#/{place}")
            expect(page.locator(where).filter(has_text=HOSTILE).first).to_be_visible()
            expect(page.locator("main img")).to_have_count(0)


def test_the_policy_stops_markup_and_other_origins():
    complaints = ("Content Security Policy", "TrustedHTML")
    with pool() as daemon, Relay(daemon) as other, visit(daemon, None, complaints) as page:
        markup = "() => { try { document.body.innerHTML = '<b>'; } catch (e) { return e.name; } }"
        assert page.evaluate(markup) == "TypeError"
        call = "(url) => fetch(url, {mode: 'no-cors'}).then(() => 'sent', () => 'stopped')"
        assert page.evaluate(call, other.url) == "stopped" and not other.requests


def test_it_says_when_the_daemon_has_gone_and_recovers():
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    with pool("--listen", address) as daemon, visit(daemon, daemon.token) as page:
        daemon.wait(submit(daemon, name="before"))
        shows(page, "before")
        daemon.kill()
        shows(page, "The daemon does not answer", "before")
        shoot(page, "gone")
        submit(daemon.start(), name="after")
        shows(page, "after")
        expect(page.locator("#notices")).to_be_empty()


def test_every_page_fits_a_phone_and_a_desktop_in_light_and_dark():
    h.negation("models/negation.onnx")
    h.convolution("models/convolution.onnx")
    Path("models/broken.onnx").write_text("not a model")
    image = np.ones((1, 32, 24, 24), np.float32)
    with pool() as daemon:
        rows = np.ones((300, 3), np.float32)
        done = submit(daemon, x=rows, name="Embed the catalogue", parameters={"batch_size": 1})
        daemon.wait(done)
        daemon.wait(submit(daemon, x=image, name="W" * 120), "failed")
        daemon.call("PATCH", "/v1/nodes/here", {"state": "draining"})
        submit(daemon, name="Nightly scores", priority="background")
        backgrounds = set()
        for width, scheme in (1280, "light"), (1280, "dark"), (360, "light"), (360, "dark"):
            size = {"width": width, "height": 720}
            with visit(daemon, daemon.token, viewport=size, color_scheme=scheme) as page:
                infer(daemon, "negation", 20), infer(daemon, "convolution", 3, image)
                for title in *PAGES, "Job":
                    if title == "Job":
                        page.goto(f"{daemon.url}/#/jobs?id={done}")
                        shows(page, "Outputs")
                    else:
                        go(page, title)
                    shoot(page, f"{title.lower()}-{width}-{scheme}")
                    assert page.evaluate("() => document.documentElement.scrollWidth") <= width, (
                        title
                    )
                backgrounds.add(page.evaluate("() => getComputedStyle(document.body).background"))
        assert len(backgrounds) == 2


if __name__ == "__main__":
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or sys.exit("there is no chromium"),
            args=["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
        )
        h.run_tests(globals())
