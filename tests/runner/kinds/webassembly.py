"""The kind `wasm`."""

from pathlib import Path

import harness as h

from .common import EXAMPLES, client, failure, result, sandboxing

MODULE = b"""
(module
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (func (export "mix") (param i32 i64 f32 f64) (result f64 i64 i32 f32)
    (local.get 3) (i64.mul (local.get 1) (i64.const 2)) (local.get 0) (local.get 2))
  (func (export "spin") (loop (br 0)))
  (func (export "trap") unreachable)
  (func (export "leave") (call $exit (i32.const 9)))
  (func (export "eat") (loop
    (memory.fill (i32.mul (memory.grow (i32.const 16)) (i32.const 65536))
      (i32.const 1) (i32.const 1048576))
    (br 0))))"""


def run(daemon, module=MODULE, job=None, **parameters):
    return daemon.submit(
        kind="wasm", inputs={"module": daemon.put(module)}, parameters=parameters, **job or {}
    )


def test_the_example_counts_words_and_reads_nothing_else():
    h.call(
        "clang", "--target=wasm32-wasi", "-O2", EXAMPLES / "jobs/count_words.c", "-o", "count.wasm"
    )
    Path("book.txt").write_text("one two\n  three\n")
    with sandboxing(kind="wasm") as daemon:
        words = "job", "submit", "--kind", "wasm", "--input", "count.wasm", "--input", "book.txt"
        client(daemon, *words, "--parameter", 'arguments=["book.txt"]', "--output-dir", "out")
        assert Path("out/counts.txt").read_text() == "3 book.txt\n"
        failure(
            daemon,
            run(daemon, Path("count.wasm").read_bytes(), arguments=["../../etc/passwd"]),
            "status 1",
            "passwd",
        )


def test_an_entry_point_takes_and_gives_numbers():
    with sandboxing(kind="wasm") as daemon:
        job = run(daemon, entry="mix", arguments=[-1, 2**60, 0.5, 0.1], fuel=1000)
        assert result(daemon, job) == [0.1, 2**61, -1, 0.5]


def test_it_is_stopped_with_the_reason():
    with sandboxing(kind="wasm") as daemon:
        for reason, job in [
            ("used all of its fuel, 1000000", run(daemon, entry="spin", fuel=10**6)),
            ("past its timeout", run(daemon, entry="spin", timeout="300ms")),
            (
                "limit on memory",
                run(daemon, entry="eat", job={"requirements": {"memory": "64MiB"}}),
            ),
            ("unreachable", run(daemon, entry="trap", fuel=100)),
            ("status 9", run(daemon, entry="leave")),
            ('no function "_start"', run(daemon)),
            ("takes 4 arguments, not 1", run(daemon, entry="mix", arguments=[1])),
            ('"1.5" does not suit', run(daemon, entry="mix", arguments=[1.5, 1, 1, 1])),
            ("not WebAssembly", run(daemon, b"\x7fELF")),
            ("cannot be compiled", run(daemon, b"\0asm\1\0\0\0\1")),
            ("env::missing", run(daemon, b'(module (import "env" "missing" (func)))')),
        ]:
            failure(daemon, job, reason)
