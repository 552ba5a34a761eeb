"""Limits on files: up to each a file is read, and past it the refusal names the limit."""

import os
import struct
import subprocess
import zipfile
import zlib
from pathlib import Path
from unittest import mock

import harness as h
import numpy as np
from onnx import helper
from PIL import Image

from .inputs import photo, pixels


def test_a_config():
    def absent(count):
        return "plugins = { abacus = {" + "".join(f"k{i}=1;" for i in range(count)) + "};};"

    for text, limit in [
        (" " * 2**20 + "\n", "at most 1 MiB"),
        ("a = " + "(" * 33, "more than 32 deep"),
        ('@include "site.conf"', "over 64 files"),
        (absent(9999), "at most 10000 settings"),
    ]:
        Path("site.conf").write_text(text)
        h.fails(2, ["site.conf", limit], "plugins", "--config=site.conf")
    Path("site.conf").write_text(absent(1000).ljust(2**20))
    h.motley("plugins", "--config=site.conf")


def test_a_file_of_json():
    h.negation("c/model.onnx")
    os.mkdir("c/test_data_set_0")
    h.pb("c/test_data_set_0/input_0.pb", h.floats([[1, 2, 3]]))
    h.pb("c/test_data_set_0/output_0.pb", h.floats([[-1, -2, -3]]))
    Path("c/data.json").write_text('{"a":' + "[" * 2047 + "]" * 2047 + "}")
    h.motley("check", "c")
    Path("c/data.json").write_text('{"a":' + "[" * 2048)
    h.assert_has(h.motley("check", "c", status=3).stdout, "nested more than 2048 deep")
    Path("c/data.json").write_text("{}", "utf-16-le")
    h.assert_has(h.motley("check", "c", status=3).stdout, "save it as UTF-8")
    os.truncate("c/data.json", 2**30 + 1)
    h.assert_has(h.motley("check", "c", status=5).stdout, "over 1.0 GiB")


def test_a_model():
    def nested(depth):
        inner = h.node("Identity", ["x"], "y0")
        for level in range(depth):
            branch = helper.make_graph([inner], "then", [], [h.value(f"y{level}", [1])])
            other = helper.make_graph(
                [h.node("Neg", ["x"], f"n{level}")], "else", [], [h.value(f"n{level}", [1])]
            )
            inner = h.node("If", ["c"], f"y{level + 1}", then_branch=branch, else_branch=other)
        return inner

    ports = [h.value("x", [1]), h.value("c", [], bool)], [h.value("y20", [1])]
    h.motley("inspect", h.save_model("deep.onnx", [nested(20)], *ports))
    os.truncate("deep.onnx", 2**31)
    h.fails(5, ["less than 2 GiB"], "inspect", "deep.onnx")


def test_an_array_and_an_archive():
    def refused(status, limit, path):
        h.fails(status, [path, limit], "run", model, "--input", path)

    model = h.negation()
    refused(5, "more than 12 dimensions", h.npy("x.npy", np.ones([1] * 13)))
    Path("x.npy").write_bytes(b"\x93NUMPY\2\0" + struct.pack("<I", 2**20 + 1))
    refused(3, "may have 1 MiB", "x.npy")
    x = h.floats([[1, 2, 3]])
    np.savez("x.npz", **{"a" * 1020: x})
    refused(5, "more than 1019 bytes", "x.npz")
    np.savez("x.npz", **{"a" * 1019: x, "x": x})
    h.motley("run", model, "--input=x=x.npz")
    with mock.patch.object(zipfile, "ZIP64_LIMIT", 10):  # as if it were past 2 GiB
        np.savez("x.npz", first=x, x=x)
    done = subprocess.run([h.MOTLEY, "run", model, "--input=x=x.npz"], capture_output=True)
    assert done.returncode == 0 or b"first 2 GiB" in done.stderr, done  # by minizip's version


def chunk(kind, content):
    return struct.pack(">I", len(content)) + kind + content + zlib.crc32(kind + content).to_bytes(4)


def test_an_image():
    wide = Image.new("L", (1_000_001, 1), 7)
    wide.save("a.png")
    assert (pixels("a.png") == 7).all()
    whole = Path("a.png").read_bytes()
    head = chunk(b"IHDR", struct.pack(">IIBBBBB", 2**14, 2**14 + 1, 8, 0, 0, 0, 0))
    Path("a.png").write_bytes(whole[:8] + head + whole[8 + len(head) :])
    h.fails(5, ["268 million pixels"], "run", "same.onnx", "--input=a.png")

    photo().convert("L").save("a.jpg", progressive=True)
    whole = Path("a.jpg").read_bytes()
    start = whole.index(b"\xff\xda")
    first_scan = whole[start : whole.index(b"\xff\xc4", start)]
    # With no bits left for later, a scan may come again without a warning.
    again = first_scan[:9] + b"\0" + first_scan[10:]
    Path("a.jpg").write_bytes(whole[:start] + again * 100 + b"\xff\xd9")
    pixels("a.jpg")
    Path("a.jpg").write_bytes(whole[:start] + again * 101 + b"\xff\xd9")
    h.fails(5, ["more than 100 scans"], "run", "same.onnx", "--input=a.jpg")


def test_the_texts_in_an_image_are_not_unpacked():
    photo().save("a.png")
    whole, before = Path("a.png").read_bytes(), pixels("a.png")
    text = chunk(b"zTXt", b"note\0\0" + zlib.compress(b"a" * 7_000_000))
    Path("a.png").write_bytes(whole[:33] + text * 200 + whole[33:])
    assert np.array_equal(pixels("a.png"), before)
    command = [h.MOTLEY, "run", "same.onnx", "--input=a.png"]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    assert os.wait4(child.pid, 0)[2].ru_maxrss < 2**20  # KiB; the texts have 1.4 GB
