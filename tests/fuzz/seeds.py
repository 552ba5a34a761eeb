"""Writes what each fuzzer starts from: inputs in FOLDER/TARGET, and words in TARGET.dict.

FOLDER/served gets the models of the daemon's targets.
"""

import io
import json
import re
import sys
from pathlib import Path

import numpy as np
import onnx
import request_seeds
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from PIL import Image

SOURCE = Path(__file__).resolve().parents[2]
LARGEST_MODEL = 3000
GRID = np.arange(6).reshape(2, 3)
ARRAYS = [GRID.astype(kind) for kind in ("f4", ">f8", "f2", "i8", "u1", "?")]
ARRAYS += [GRID.T, GRID[:0], np.array(1.5)]

# The folders whose string literals make a target's dictionary.
WORDS = {
    "model": ["plugins/onnx"],
    "tensor": ["lib/tensorfile"],
    "config": ["core", "plugins/sim", "plugins/policy"],
    "profile": ["core", "plugins/sim"],
    "tokenizer": ["lib/tokenizer"],
    "template": ["lib/jinja"],
    "records": ["daemon/serving", "lib/market"],
    "http": ["daemon/http"],
    "inference": ["daemon/serving", "daemon/language", "daemon/kernels"],
    "jobs": ["daemon/jobs", "daemon/market", "daemon/node", "daemon/access"],
}


def written(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def models():
    """The standard's cases; and each with constant inputs, which are folded as it loads."""
    for case in collect_testcases(None):
        if case.model and case.model.ByteSize() < LARGEST_MODEL:
            yield case.model.SerializeToString()
            graph = case.model.graph
            given = list(zip(graph.input, case.data_sets[0][0], strict=False))
            if not all(isinstance(array, np.ndarray | np.generic) for _, array in given):
                continue
            for port, array in reversed(given):
                graph.initializer.append(numpy_helper.from_array(np.asarray(array), port.name))
                if port.name in (given[0][0].name, given[:2][-1][0].name):
                    yield case.model.SerializeToString()


def tensors():
    for array in ARRAYS:
        yield written(np.save, array)
        yield written(np.lib.format.write_array, array, version=(3, 0))
        native = array.astype(array.dtype.newbyteorder("="))
        proto = numpy_helper.from_array(native, "x")
        yield proto.SerializeToString()
        listed = onnx.helper.make_tensor("x", proto.data_type, array.shape, native.flatten())
        yield listed.SerializeToString()


def archives():
    for save in np.savez, np.savez_compressed:
        yield from (written(save, array) for array in ARRAYS)
        yield written(save, a=ARRAYS[0], b=ARRAYS[1])


def images():
    pixels = np.arange(90, dtype=np.uint8).reshape(5, 6, 3)
    exif = Image.Exif()
    exif[0x112] = 6  # turned
    for kind, modes in ("PNG", "RGB RGBA L P 1"), ("JPEG", "RGB L CMYK"):
        for mode in modes.split():
            for options in {}, {"exif": exif, "progressive": True}:
                yield written(Image.fromarray(pixels).convert(mode).save, kind, **options)


def configs():
    yield b'threads = 4; policy = "energy"; prefer = [ "cpu", ]; # why\nmax_pending = 9L;'
    yield b'plugins = { cpu = { isa = "portable"; }; sim = { devices = [ "h100", "a100" ]; }; };'
    yield b'profiles = { cpu = { price_per_hour = 1.5; memory = "4GiB"; link_seconds = "2us"; }; };'
    yield b'\xef\xbb\xbfdevices = "cpu";/* a */\r\n@include "site.conf"\r\n'


def costs():
    key = "0123456789abcdef"
    lines = [
        f"cost {key} 12e3 45e-7 3",
        f"correction {key} 11e-1 2",
        f"calibration {key}" + " 1" * 9,
    ]
    yield "\n".join(["motley-costs 1", *lines, "end\n"]).encode()


def templates():
    yield from (path.read_bytes() for path in SOURCE.glob("tests/lib/templates/*"))
    tests = (SOURCE / "tests/lib/test_chat.py").read_text()
    expressions = re.search(r'EXPRESSIONS = """(.*?)"""', tests, re.S)[1]
    for expression in re.split(r" ; |\n", expressions):
        yield f"{{% set s = 'Hé l' %}}{{% set m = messages[0] %}}{{{{ {expression} }}}}".encode()
    yield from (line.encode() for line in re.findall(r"\{%.*%\}", tests))


def tokenizers():
    pieces = ["<unk>", "a", "b", "ab", "##b", "Ġ", "▁", "▁a", "<0xC3>", "<0xA9>", "[CLS]", "[SEP]"]
    vocab = {piece: number for number, piece in enumerate(pieces)}
    bpe = {"type": "BPE", "vocab": vocab, "merges": ["a b", "▁ a"], "unk_token": "<unk>"}
    wordpiece = {"type": "WordPiece", "vocab": vocab, "unk_token": "<unk>"}
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    framing = {
        "type": "TemplateProcessing",
        "single": [{"SpecialToken": {"id": "[CLS]", "type_id": 0}}, first],
        "pair": [first, second],
        "special_tokens": {"[CLS]": {"id": "[CLS]", "ids": [10]}},
    }
    metaspace = {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}
    byte_level = {"type": "ByteLevel", "add_prefix_space": True}
    split = {"type": "Split", "pattern": {"Regex": r"\s+|\p{L}"}, "behavior": "Isolated"}
    replace = {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}
    normalizers = [{"type": "NFKC"}, {"type": "Prepend", "prepend": "▁"}, replace]
    decoders = [replace, {"type": "ByteFallback"}, {"type": "Fuse"}]
    decoders.append({"type": "Strip", "content": " ", "start": 1, "stop": 0})
    added = {"id": 11, "content": "[SEP]", "special": True, "lstrip": True, "single_word": True}
    config = {"eos_token": "[SEP]", "model_max_length": 9, "chat_template": "{{ eos_token }}"}
    for stages in [
        {
            "model": wordpiece,
            "normalizer": {"type": "BertNormalizer", "lowercase": True},
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": {
                "type": "BertProcessing",
                "cls": ["[CLS]", 10],
                "sep": ["[SEP]", 11],
            },
            "decoder": {"type": "WordPiece", "prefix": "##", "cleanup": True},
        },
        {
            "model": bpe,
            "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, byte_level]},
            "decoder": byte_level,
        },
        {"model": bpe, "pre_tokenizer": metaspace, "post_processor": framing, "decoder": metaspace},
        {
            "model": bpe | {"byte_fallback": True},
            "normalizer": {"type": "Sequence", "normalizers": normalizers},
            "decoder": {"type": "Sequence", "decoders": decoders},
        },
    ]:
        parts = [json.dumps(stages | {"added_tokens": [added]}), json.dumps(config)]
        yield "\0".join([*parts, "ab Abb é, 12 [SEP] 世"]).encode()


def tables():
    yield b"a,b,label\n1,2.5,cat\n-3,4e2,dog\n"
    yield b'sep=;\r\nTitle\r\n"a";"b"\r\n1,5;true\r\n\r\n2;"0"\r\n'
    yield "1\t2\n3\t4\n".encode("utf-16")


def dictionary(folders):
    text = "".join(path.read_text() for name in folders for path in (SOURCE / name).rglob("*.c"))
    return "".join(
        f"{word}\n" for word in sorted(set(re.findall(r'"[\w.<>|-]{2,30}"', text, re.A)))
    )


def main(folder):
    served = folder / "served"
    request_seeds.save_models(served)
    for target, seeds in {
        "model": models(),
        "tensor": tensors(),
        "npz": archives(),
        "image": images(),
        "config": configs(),
        "profile": (
            re.sub(rb'[./]+"', b'"', p.read_bytes()) for p in SOURCE.glob("profiles/*.conf")
        ),
        "costs": costs(),
        "tokenizer": tokenizers(),
        "template": templates(),
        "records": request_seeds.records(),
        "http": request_seeds.connections(),
        "inference": request_seeds.inferences(served),
        "jobs": request_seeds.jobs(served),
        "csv": tables(),
    }.items():
        (folder / target).mkdir(parents=True, exist_ok=True)
        for number, seed in enumerate(seeds):
            (folder / target / f"seed-{number}").write_bytes(seed)
        (folder / f"{target}.dict").write_text(dictionary(WORDS.get(target, [])) + '"-1"\n')


main(Path(sys.argv[1]))
