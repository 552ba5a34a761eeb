"""The kind `function`, as a job and called over HTTP."""

import concurrent.futures
import copy
import json
import os
import struct
import textwrap
from pathlib import Path

import harness as h
from motleyd import ADMIN, until

from .common import EXAMPLES, client, descendants, image, log, outputs, result, sandboxing, states

CODE = EXAMPLES / "functions"
# It runs its argument, in a scope that lasts as long as its instance.
OBEDIENT = """
    import os, sys, time
    scope = globals()
    def handler(line, context):
        exec(line, scope)
        return scope.pop("out", None)
"""


def deploy(daemon, code=OBEDIENT, name="f", file="app.py", token=ADMIN, needs=None, **parameters):
    inputs = {file: daemon.put(textwrap.dedent(code).encode(), token=token)}
    parameters = {"runtime": "python", "handler": "app.handler"} | parameters
    function = {"inputs": inputs, "parameters": parameters, "requirements": needs}
    return daemon.call("PUT", f"/v1/functions/{name}", function, token=token)


def call(daemon, argument, name="f", **options):
    return daemon.call("POST", f"/v1/functions/{name}/call", json.dumps(argument), **options)


def fails(daemon, status, words, argument):
    daemon.refuses(status, words, "POST", "/v1/functions/f/call", json.dumps(argument))


def greets(runtime, *flags):
    with sandboxing(kind="container" if runtime == "custom" else "function") as daemon:
        client(daemon, "function", "deploy", "greet", "--runtime", runtime, *flags)
        assert json.loads(client(daemon, "function", "call", "greet", '"Zoë"').stdout) == {
            "hello": "Zoë",
            "call": 1,
        }
        assert call(daemon, "again", "greet") == {"hello": "again", "call": 2}
        function = daemon.call("GET", "/v1/functions/greet")
        job = daemon.submit(
            kind="function",
            inputs=function["inputs"],
            parameters=function["parameters"] | {"argument": "job"},
        )
        assert result(daemon, job) == {"hello": "job", "call": 3}


def test_the_python_example():
    greets("python", "--handler", "greet.handler", "--input", CODE / "greet.py")


def test_the_node_example():
    greets("node", "--handler", "greet.handler", "--input", CODE / "greet.mjs")


def test_the_rust_example():
    h.call("rustc", CODE / "greet.rs")
    greets("rust", "--handler", "greet", "--input", "greet")


def test_the_go_example():
    h.call(
        "go", "build", CODE / "greet.go", env=os.environ | {"GOCACHE": str(h.BUILD.parent / "go")}
    )
    greets("go", "--handler", "greet", "--input", "greet")


def test_the_example_of_a_custom_image():
    Path("greet.tar").write_bytes(image(CODE / "greet.sh"))
    greets("custom", "--input", "image=greet.tar")


def test_both_shims_pass_many_bytes_and_survive_what_a_handler_throws():
    python = "async def handler(body):\n assert body, 'empty'\n return body[::-1]"
    node = """exports.handler = (body) => {
        if (!body.length) throw new Error('empty');
        return body.reverse();
    }"""
    body = os.urandom(3_000_000)
    with sandboxing(kind="function") as daemon:
        for runtime, file, code in [("python", "app.py", python), ("node", "app.js", node)]:
            function = deploy(daemon, code, file=file, runtime=runtime, format="bytes")
            daemon.refuses(500, "Error: empty", "POST", "/v1/functions/f/call", b"")
            reply = daemon.request("POST", "/v1/functions/f/call", body)
            assert (
                reply.body == body[::-1]
                and reply.getheader("Content-Type") == "application/octet-stream"
            )
            job = daemon.submit(
                kind="function",
                inputs=function["inputs"] | {"argument": daemon.put(body)},
                parameters=function["parameters"],
            )
            assert outputs(daemon, daemon.wait(job)) == {"result": body[::-1]}
            assert client(daemon, "function", "call", "f", "-", input="abc").stdout == "cba"
            deploy(daemon, code, file=file, runtime=runtime)
            daemon.refuses(400, "not JSON", "POST", "/v1/functions/f/call", b"{")
            deploy(daemon, code, file=file, runtime=runtime, handler="app.missing")
            fails(daemon, 500, "missing", 1)


def test_an_instance_that_fails_is_replaced_and_one_that_only_raised_is_kept():
    with sandboxing(kind="function") as daemon:
        deploy(daemon, timeout="1s", processes=10, needs={"memory": "64MiB"})
        for status, words, line, is_kept in [
            (500, "ZeroDivisionError", "1 / 0", True),
            (500, "not JSON serializable", "out = {1}", True),
            (500, "status 3: last words", "print('last words'); os._exit(3)", False),
            (500, "without an answer", "os._exit(0)", False),
            (504, "past its timeout", "while True: pass", False),
            (500, "limit on memory", "big = b'x' * 10**9", False),
            (
                500,
                "limit on processes",
                "while True:\n try: os.fork() or time.sleep(9)\n except OSError: pass",
                False,
            ),
            (500, "jobs.max_log", "while True: print('x' * 99)", False),
            (
                500,
                "no message of the protocol",
                "os.write(3, b'hello there, how are you today, daemon')",
                False,
            ),
        ]:
            call(daemon, "mark = 1")
            fails(daemon, status, words, line)
            assert call(daemon, "out = 'mark' in scope") == is_kept, line
        assert len(descendants(daemon.process.pid)) == 4
        shown = daemon.call("GET", "/v1/functions")["functions"][0]
        assert (shown["calls"], shown["failures"]) == (27, 9)


def test_an_idle_instance_is_paused_and_then_ends():
    with sandboxing(
        kind="function",
        settings={"plugins.function.keep_warm": "1500ms", "plugins.function.max_idle": 1},
    ) as daemon:
        deploy(daemon)
        call(daemon, "mark = 1; print('hello')")
        pids = descendants(daemon.process.pid)
        until(lambda: states(pids)[pids[-1]] == "T")
        assert call(daemon, "out = mark") == 1
        h.assert_has(client(daemon, "function", "logs", "f").stdout, "hello")
        deploy(daemon, OBEDIENT + "    # another", name="g")
        call(daemon, "", "g")
        until(lambda: not states(pids))
        until(
            lambda: (
                not descendants(daemon.process.pid)
                and not list(daemon.data.glob("kinds/function/*/*"))
            )
        )
        assert call(daemon, "out = 'mark' in scope") is False


def test_a_function_and_its_code_outlast_a_kill_and_its_instances_do_not():
    with sandboxing(kind="function") as daemon:
        cid = deploy(daemon)["inputs"]["app.py"]
        call(daemon, "")
        pids = descendants(daemon.process.pid)
        until(lambda: states(pids)[pids[-1]] == "T")
        daemon.kill()
        until(lambda: not states(pids))
        daemon.start()
        assert call(daemon, "out = 1") == 1
        daemon.call("DELETE", f"/v1/blobs/{cid}", status=409)
        deploy(daemon, "def handler(_): return 'new'")
        assert call(daemon, "") == "new"
        daemon.call("DELETE", f"/v1/blobs/{cid}")
        h.assert_has(client(daemon, "function", "list").stdout, "app.handler")
        client(daemon, "function", "remove", "f")
        fails(daemon, 404, 'no function "f"', "")


def test_owners_share_no_function_and_no_instance_and_are_charged():
    with sandboxing(kind="function") as daemon:
        other = daemon.add_owner("other", max_run_time="500ms")
        deploy(daemon)
        call(daemon, "mark = 1")
        call(daemon, "", token=other, status=404)
        call(daemon, "", token=None, status=401)
        deploy(daemon, token=other)
        assert call(daemon, "out = 'mark' in scope", token=other) is False
        assert "max_run_time" in call(daemon, "time.sleep(9)", token=other, status=500)["error"]
        until(
            lambda: "other" in daemon.request("GET", "/v1/usage").body.decode(), what="the charge"
        )


def test_calls_run_side_by_side_and_wait_within_bounds():
    with sandboxing(
        kind="function", settings={"functions.max_calls": 2, "functions.max_queued": 1}
    ) as daemon:
        deploy(daemon)

        def attempt(_):
            own = copy.copy(daemon)
            own.connection = None
            return own.request("POST", "/v1/functions/f/call", '"time.sleep(1)"').status

        with concurrent.futures.ThreadPoolExecutor(4) as pool:
            assert sorted(pool.map(attempt, range(4))) == [200, 200, 200, 429]
        assert len(descendants(daemon.process.pid)) == 8


def test_a_deployment_that_can_never_run_is_refused():
    with sandboxing(kind="function", settings={"functions.max_per_owner": 1}) as daemon:
        good = {
            key: value for key, value in deploy(daemon).items() if key in ("inputs", "parameters")
        }
        for status, words, name, change in [
            (400, 'needs a "runtime"', "f", {"parameters": {}}),
            (400, "FILE.FUNCTION", "f", {"parameters": {"runtime": "node", "handler": "app"}}),
            (400, 'no input "app"', "f", {"parameters": {"runtime": "go", "handler": "app"}}),
            (400, 'needs one "image"', "f", {"parameters": {"runtime": "custom"}}),
            (400, 'unknown field "gpus"', "f", {"requirements": {"gpus": 1}}),
            (400, "you have no blob", "f", {"inputs": {"a": "bafkrei" + "a" * 52}}),
            (400, "a function's name", "a%20b", {}),
            (403, "functions.max_per_owner", "g", {}),
        ]:
            daemon.refuses(status, words, "PUT", f"/v1/functions/{name}", good | change)
        assert call(daemon, "out = 2") == 2


def test_node_gives_typed_arrays_whole_and_each_call_its_own_log():
    code = """exports.handler = (body) => {
        process.stdout.write(("x".repeat(99) + "\\n").repeat(900) + body);
        return new Float32Array([1.5, 300]);
    }"""
    with sandboxing(kind="function") as daemon:
        function = deploy(daemon, code, file="app.js", runtime="node", format="bytes")
        for text in ("one", "two"):
            parameters = function["parameters"] | {"argument": text}
            job = daemon.submit(kind="function", inputs=function["inputs"], parameters=parameters)
            assert outputs(daemon, daemon.wait(job))["result"] == struct.pack("2f", 1.5, 300)
            assert log(daemon, job) == ["x" * 99] * 900 + [text]


def test_a_python_handler_may_have_a_modules_name_and_start_processes():
    code = """
        import multiprocessing, os
        def handler(number):
            child = multiprocessing.get_context("spawn").Process(target=abs, args=[1])
            child.start(), child.join()
            return [child.exitcode, os.environ["MOTLEY_CORES"]]
    """
    with sandboxing(kind="function") as daemon:
        deploy(daemon, code)
        assert call(daemon, 1) == [0, "1"]
        deploy(daemon, "def handler(x): return x", file="token.py", handler="token.handler")
        assert call(daemon, 1) == 1
