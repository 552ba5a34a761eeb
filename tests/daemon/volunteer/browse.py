"""A worker in headless Chromium, against a real daemon. scripts/test-dashboard runs this."""

import contextlib
import difflib
import functools
import random
import shutil
import struct
import sys
from pathlib import Path

import harness as h
import tap
from market.exchange import cost_of
from motleyd import until
from playwright.sync_api import expect, sync_playwright
from pooled.farm import Farm

SHOTS = Path(sys.argv[1]).resolve() if sys.argv[1:] else None
# Chromium takes this name to loopback, but grants it nothing that needs a secure page.
HOST = "pool.test"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
TEXT = """(module
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1 %s)
  (data (i32.const 0) "\\10\\00\\00\\00\\03\\00\\00\\00") (data (i32.const 16) "up\\n")
  (func $say (drop (call $write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8))))
  (func (export "mix") (param i32 i64 f32 f64) (result f64 i64 i32 f32)
    (local.get 3) (i64.mul (local.get 1) (i64.const 2)) (local.get 0) (local.get 2))
  (func (export "echo") (param REALS) (result REALS) GETS)
  (func (export "one") (result i32) (i32.const 1))
  (func (export "spin") (call $say) (loop (br 0)))
  (func (export "chatter") (loop (call $say) (br 0)))
  (func (export "trap") unreachable)
  (func (export "leave") (param i32) (call $say) (call $exit (local.get 0)))
  (func (export "stray")
    (drop (call $write (i32.const 1) (i32.const -8) (i32.const 1) (i32.const 8))))
  (func (export "eat") (result i32)
    (loop (br_if 0 (i32.ge_s (memory.grow (i32.const 1)) (i32.const 0)))) (memory.size)))"""
REAL_COUNT = 64
TEXT = TEXT.replace("REALS", "f64 " * REAL_COUNT).replace(
    "GETS", " ".join(f"(local.get {i})" for i in range(REAL_COUNT))
)


@functools.cache
def assemble(text=TEXT % 1):
    Path("module.wat").write_text(text)
    h.call("wat2wasm", "module.wat")
    return Path("module.wasm").read_bytes()


@functools.cache
def tour():
    h.call("clang", "--target=wasm32-wasi", "-O2", Path(__file__).parent / "tour.c", "-o", "tour")
    return Path("tour").read_bytes()


def farm(**settings):
    return Farm(**{"daemon__hosts": HOST, "pool__check_share": 0} | settings)


def add_native(pool):
    """A trusted node, which is given nothing but checks and the jobs that name it."""
    native = pool.worker("native")
    for line in native.logged("a kind of job is refused"):
        if line["kind"] == "wasm":
            raise tap.Skip(line["reason"])


@contextlib.contextmanager
def visit(pool, **options):
    """Fails if the page throws, breaks its policy or calls another origin."""
    origin, urls, problems = pool.url.replace("127.0.0.1", HOST), [], []
    with browser.new_context(**options) as context:
        page = context.new_page()
        context.on("request", lambda request: urls.append(request.url))
        page.on("pageerror", lambda error: problems.append(error.message))
        page.on("console", lambda message: problems.append(message.text))
        page.goto(f"{origin}/volunteer")
        page.urls = urls
        yield page
    assert all(url.startswith(f"{origin}/") for url in urls), urls
    expected = ("Failed to load resource", "Cross-Origin-Opener-Policy header has been ignored")
    assert not [text for text in problems if not any(part in text for part in expected)], problems


def agree(page, token):
    page.get_by_label("Worker token").fill(token)
    page.get_by_label("I agree").check()
    page.get_by_role("button", name="Start").click()


@contextlib.contextmanager
def volunteering(pool):
    with visit(pool) as page:
        agree(page, pool.add_owner("vera", "worker"))
        shows(page, "state", "Waiting for a job")
        yield page


def shows(page, name, text):
    expect(page.locator(f"#{name}")).to_contain_text(text)


def browsers(pool):
    nodes = pool.call("GET", "/v1/nodes")["nodes"]
    return [node for node in nodes if node["version"] == "browser"]


def submit(pool, module=None, job=None, **parameters):
    job = {"retries": 0} | (job or {})
    job["inputs"] = {"module": pool.put(module or assemble())} | job.get("inputs", {})
    return pool.submit(kind="wasm", parameters=parameters, **job)


def spin(pool, **options):
    job = submit(pool, entry="spin", **options)
    until(lambda: "up" in pool.log_of(job), what="its first line")
    return job


def result(pool, job):
    return pool.content(pool.wait(job)["outputs"]["result.json"])


def difference(pool, *cids):
    texts = [pool.content(cid).decode(errors="replace").splitlines() for cid in cids]
    return "\n".join(difflib.unified_diff(*texts, "browser", "native", n=0, lineterm=""))


def on(node, **needs):
    return {"requirements": {"node": node, **needs}}


def test_it_works_only_once_its_user_agrees_and_earns_what_its_jobs_cost():
    with farm() as pool, visit(pool, **PHONE) as page:
        token = pool.add_owner("vera", "worker")
        job = submit(pool, entry="mix", arguments=[-1, 2**60 + 1, 0.5, 0.25])
        page.get_by_label("Worker token").fill(token)
        page.get_by_role("button", name="Start").click()
        expect(page.get_by_label("I agree")).to_be_focused()
        assert not [url for url in page.urls if "/v1/" in url] and not browsers(pool)
        assert pool.job(job)["state"] == "queued"
        assert page.evaluate("() => document.documentElement.scrollWidth") <= 360
        if SHOTS:
            page.screenshot(path=SHOTS / "volunteer-consent.png")

        agree(page, token)
        assert result(pool, job) == b"[0.25, %d, -1, 0.5]\n" % (2**61 + 2)
        jobs = [job] + [submit(pool, entry="one") for _ in range(100)]
        cost = sum(cost_of(pool.wait(each)) for each in jobs)
        shows(page, "done", "101")
        assert 0 < pool.has("vera") <= cost
        shows(page, "earned", f"{float(pool.has('vera')):.4g}")
        assert pool.has("vera") + pool.has("house") == cost
        assert not any(token in url for url in page.urls)
        if SHOTS:
            page.screenshot(path=SHOTS / "volunteer-working.png")


def test_a_token_that_will_not_do_is_explained():
    with farm() as pool, visit(pool) as page:
        for token, words in [
            ("é", "not a token"),
            ("wrong", "That token is wrong"),
            (pool.add_owner("ada"), 'needs the role "worker"'),
            (pool.token, "That token is the house's"),
        ]:
            agree(page, token)
            shows(page, "refusal", words)
        assert not browsers(pool)
        made = pool.call("POST", "/v1/tokens", {"owner": "vera", "role": "worker"})
        agree(page, made["token"])
        spin(pool)
        pool.call("DELETE", f"/v1/tokens/{made['id']}")
        shows(page, "refusal", "was revoked")
        until(lambda: page.title() and not page.workers, what="the end of its thread")


def test_its_outputs_and_log_are_those_of_a_native_node():
    draw = random.Random(1)
    reals = [2.0**-25, 3 * 2.0**-25, 0.1, -0.0, 1e16, 1e17, 1e-4, 1e-5, 100.0, "inf", "nan", " 1."]
    reals += [draw.random() * 10 ** draw.randint(-6, 18) for _ in range(30)]
    reals += [struct.unpack("d", draw.randbytes(8))[0] for _ in range(REAL_COUNT - len(reals))]
    with farm() as pool, volunteering(pool):
        add_native(pool)
        files = {"data/big": draw.randbytes(300_000), "checkpoints/old": b"state"}
        inputs = {name: pool.put(content) for name, content in files.items()}
        touring = {"inputs": inputs, "model": pool.put(b"weights")}
        words = ['é "1"', "", 1, 1.0, 0.1, 1e21, 1e-7, 2**63 - 1]
        for module, job, parameters in [
            (assemble(), {}, {"entry": "mix", "arguments": [2**32 - 1, -(2**63), 0.1, "1e3"]}),
            (assemble(), {}, {"entry": "echo", "arguments": reals}),
            (tour(), touring, {"arguments": words, "environment": {"HOME": "/", "A": "b=c"}}),
        ]:
            own, native = (
                pool.wait(submit(pool, module, job | on(node, cores=1), **parameters))
                for node in (browsers(pool)[0]["name"], "native")
            )
            assert own["outputs"] and own["outputs"].keys() == native["outputs"].keys(), own
            for name, cid in native["outputs"].items():
                assert own["outputs"][name] == cid, difference(pool, own["outputs"][name], cid)
            logs = [pool.log_of(each["id"]) for each in (own, native)]
            assert logs[0][1:] == logs[1][1:], logs
        assert own["outputs"]["big"] == inputs["data/big"] and "no end" in logs[0]


def checked(pool, module=None, **parameters):
    """Has the browser run a job first, which the native node can then take."""
    pool.set_state("native", "draining")
    job = submit(pool, module, {"deterministic": True}, **parameters)
    pool.waits(job, "")
    until(lambda: any("runs it again" in line for line in pool.log_of(job)), what="a claim")
    return job


def test_a_check_confirms_its_result_and_it_is_paid_though_it_has_left():
    with farm(pool__check_share=1) as pool, volunteering(pool) as page:
        add_native(pool)
        job = checked(pool, entry="mix", arguments=[1, 2, 0.1, 0.1])
        page.get_by_role("button", name="Stop").click()
        until(lambda: not browsers(pool), what="its leaving")
        assert pool.has("vera") == 0
        pool.set_state("native", "online")
        pool.wait(job)
        h.assert_has("\n".join(pool.log_of(job)), "was right")
        assert pool.has("vera") > 0 and pool.account("vera")["wrong"] == 0


def test_what_it_cannot_run_goes_to_a_native_node_and_neither_pays_nor_costs_it():
    with farm() as pool, volunteering(pool) as page:
        fuel = {"kind": "wasm", "inputs": {"module": pool.put(assemble())}}
        fuel["parameters"] = {"entry": "one", "fuel": 100}
        pool.refuses(400, 'cannot honour the parameter "fuel"', "POST", "/v1/jobs", fuel)
        add_native(pool)
        assert pool.ran_on(pool.submit(**fuel)) == ["native"]
        for module, parameters, words in [
            ((TEXT % 1).encode(), {"entry": "one"}, "text format"),
            (tour(), {"arguments": ["symlink"]}, "path_symlink, which a browser lacks"),
        ]:
            job = checked(pool, module, **parameters)
            pool.set_state("native", "online")
            assert pool.wait(job)["outputs"]
            h.assert_has("\n".join(pool.log_of(job)), words)
        shows(page, "undone", "2")
        assert pool.has("vera") == 0 and pool.account("vera")["wrong"] == 0


def test_a_job_that_fails_says_why_and_the_next_one_runs():
    with farm(jobs__max_log="10KiB") as pool, volunteering(pool):
        big = {"inputs": {"data/big": pool.put(bytes(100_000))}, "model": pool.put(b"weights")}
        for reason, job in [
            ("unreachable", submit(pool, entry="trap")),
            ("status 9: up", submit(pool, entry="leave", arguments=[9])),
            ("tried 2 times", submit(pool, job={"retries": 1}, entry="leave", arguments=[75])),
            ("wrong pointer", submit(pool, entry="stray")),
            ("past its timeout, 0.3 s", submit(pool, entry="spin", timeout="300ms")),
            ("jobs.max_log", submit(pool, entry="chatter")),
            ("limit on disk space", submit(pool, tour(), big, disk="50kB")),
            ('no function "_start"', submit(pool)),
            ("takes 4 arguments, not 1", submit(pool, entry="mix", arguments=[1])),
            ('"1.5" does not suit', submit(pool, entry="mix", arguments=[1.5, 1, 1, 1])),
            ("not WebAssembly", submit(pool, b"\x7fELF")),
            ("cannot be compiled", submit(pool, b"\0asm\1\0\0\0\1")),
            ("env::missing", submit(pool, assemble('(module (import "env" "missing" (func)))'))),
            ("limit on memory", submit(pool, assemble("(module (memory 5000))"))),
        ]:
            pool.fails(job, reason)
        pool.fails(spin(pool, job={"deadline": "2s"}), "deadline passed while it ran")
        assert pool.wait(submit(pool, entry="leave", arguments=[0]))["outputs"] == {}
        hungry = assemble(TEXT % "")
        assert result(pool, submit(pool, hungry, entry="eat")) == b"[4096]\n"
        asked = {"requirements": {"memory": "1MiB"}}
        assert result(pool, submit(pool, hungry, asked, entry="eat")) == b"[16]\n"


def test_a_cancel_ends_the_thread_and_stopping_or_closing_gives_the_job_back():
    with farm(jobs__lease="10min") as pool, volunteering(pool) as page:
        job = spin(pool)
        shows(page, "state", "Running 1 job")
        pool.call("DELETE", f"/v1/jobs/{job}")
        pool.wait(job, "cancelled")
        until(lambda: page.title() and not page.workers, what="the end of its thread")

        job = spin(pool)
        page.get_by_role("button", name="Stop").click()
        shows(page, "state", "Stopped")
        until(lambda: page.title() and not page.workers and not browsers(pool), what="its leaving")
        pool.waits(job, "")
        expect(page.get_by_label("I agree")).not_to_be_checked()
        page.get_by_label("I agree").check()
        page.get_by_role("button", name="Start").click()
        shows(page, "state", "Running 1 job")
        page.close(run_before_unload=True)
        until(lambda: not browsers(pool), what="its leaving")
        assert pool.waits(job, "")["attempts"] == 2


def test_it_waits_for_a_coordinator_that_is_away_and_joins_again_when_its_lease_is_lost():
    with farm(jobs__lease="1s") as pool, volunteering(pool) as page:
        pool.flags += ("--listen", pool.address)
        pool.kill()
        shows(page, "state", "No answer from the pool")
        pool.start()
        assert result(pool, submit(pool, entry="one")) == b"[1]\n"

        job, (before,) = spin(pool), browsers(pool)
        page.context.set_offline(True)
        pool.sees(before["name"], "offline")
        pool.waits(job, "")
        page.context.set_offline(False)
        until(lambda: pool.log_of(job).count("up") == 2, what="its second run")
        (after,) = browsers(pool)
        assert after["name"] == before["name"] and after["epoch"] > before["epoch"]
        until(lambda: page.title() and len(page.workers) == 1, what="the end of the old thread")


if __name__ == "__main__":
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        rules = f"MAP {HOST} 127.0.0.1, MAP * ~NOTFOUND"
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium") or sys.exit("there is no chromium"),
            args=["--no-proxy-server", f"--host-resolver-rules={rules}"],
        )
        h.run_tests(globals())
