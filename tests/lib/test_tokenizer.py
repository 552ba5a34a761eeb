"""Each kind of stage, in both formats of tokenizer.json, against the `tokenizers` package."""

import codecs
import json
import os
import random
import tempfile
from pathlib import Path

import tap
import tokenizers
import tokenizing as t

LLAMA_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
ADDED = [("<s>", "special"), ("</s>", "special"), ("<|end|>", "special"), ("<|end|>more",)]
SAMPLES = t.samples(100)


def stage(kind, **fields):
    return {"type": kind} | fields


def byte_level(add_prefix_space=False, use_regex=True):
    fields = {"add_prefix_space": add_prefix_space, "use_regex": use_regex, "trim_offsets": True}
    return stage("ByteLevel", **fields)


def split(regex, behavior="Isolated", invert=False):
    return stage("Split", pattern={"Regex": regex}, behavior=behavior, invert=invert)


def agrees(folder):
    t.compare(folder, SAMPLES)
    tokenizers.Tokenizer.from_file(f"{folder}/tokenizer.json").save(f"{folder}/tokenizer.json")
    assert json.loads(Path(folder, "tokenizer.json").read_text())["version"] == "2.0"
    t.compare(folder, t.TEXTS)


def bytes_after(*splitters, model=None, added=ADDED, **stages):
    last = byte_level(use_regex=not splitters)
    usual = {
        "pre_tokenizer": stage("Sequence", pretokenizers=[*splitters, last]),
        "decoder": byte_level(),
    }
    return t.save("bpe", t.bpe_model(True) | (model or {}), added, **(usual | stages))


def template(*items):
    return [
        {"Sequence" if item in "AB" else "SpecialToken": {"id": item, "type_id": segment}}
        for item, segment in items
    ]


def test_gpt2_with_merges_in_either_spelling():
    agrees(bytes_after(post_processor=byte_level()))
    merges = [" ".join(pair) for pair in t.bpe_model(True)["merges"]]
    agrees(bytes_after(model={"merges": merges}, pre_tokenizer=byte_level(add_prefix_space=True)))


def test_the_stages_of_llama_3_qwen_and_smollm():
    frame = stage(
        "TemplateProcessing",
        single=template(("<s>", 0), ("A", 0)),
        pair=template(("<s>", 0), ("A", 0), ("<s>", 1), ("B", 1)),
        special_tokens={"<s>": {"id": "<s>", "ids": [7, 8], "tokens": ["a", "b"]}},
    )
    post = stage("Sequence", processors=[byte_level(), frame])
    agrees(bytes_after(split(LLAMA_WORDS), model={"ignore_merges": True}, post_processor=post))
    agrees(bytes_after(split(LLAMA_WORDS.replace("{1,3}", "")), normalizer=stage("NFC")))
    for individual in [True, False]:
        agrees(bytes_after(stage("Digits", individual_digits=individual)))


def test_every_way_to_split():
    for behavior in ["Removed", "Isolated", "MergedWithPrevious", "MergedWithNext", "Contiguous"]:
        agrees(bytes_after(stage("Punctuation", behavior=behavior)))
        agrees(bytes_after(split(r"[\se]", behavior, invert=True)))
    for regex in [r" ?[^(\s|[.,!?…。，、।۔،])]+", r"\s+$", r"\w+|[^\w\s]"]:
        agrees(bytes_after(split(regex)))
    for kind in ["Whitespace", "WhitespaceSplit"]:
        agrees(bytes_after(stage(kind)))


def test_patterns_mean_what_they_do_to_the_peer_and_not_to_pcre2():
    texts = [*t.TEXTS, "天。、カー 12345 aaab a]b^ ²①\x0b\n"]
    for regex in r"""\h+ \H [\hx] \v \p{Han} [\p{Katakana}a] \P{Han} \p{^Han} \pL \u0061 \xe9
        \p{N}{1,3}+ (a|(b)){2}+ é{1}+ [ab]{1,}+b a{,2}b a{2}? x{ [^\S\n] [^\W\d]+ [\W^_] [\s\S] \w
        \W .\b a\B []a] [^]a]""".split():
        replace = stage("Replace", pattern={"Regex": regex}, content="_")
        t.compare(bytes_after(normalizer=replace), texts)


def test_every_normalizer():
    for normalizer in [
        *map(stage, ["NFD", "NFKC", "NFKD", "Lowercase", "StripAccents"]),
        stage("Strip", strip_left=True, strip_right=False),
        stage("Strip", strip_left=False, strip_right=True),
        stage("Replace", pattern={"Regex": r"\s+"}, content=" "),
        t.bert_normalizer(lowercase=False),
        t.bert_normalizer(lowercase=True, strip_accents=False, clean_text=False),
        t.bert_normalizer(lowercase=False, strip_accents=True, handle_chinese_chars=False),
    ]:
        agrees(bytes_after(normalizer=normalizer))


def test_added_tokens_with_every_flag():
    added = [
        ("<mask>", "special", "lstrip"),
        ("</s>", "special", "rstrip"),
        ("ing", "single_word"),
        ("hello", "normalized"),
        ("天气",),
    ]
    agrees(bytes_after(added=added, normalizer=stage("Lowercase")))


def test_sentencepiece_with_and_without_bytes_to_fall_back_on():
    model = t.bpe_model(False) | {"unk_token": "<unk>", "fuse_unk": True, "byte_fallback": True}
    steps = [stage("Prepend", prepend="▁"), stage("Replace", pattern={"String": " "}, content="▁")]
    decoders = [
        stage("Replace", pattern={"String": "▁"}, content=" "),
        stage("ByteFallback"),
        stage("Fuse"),
        stage("Strip", content=" ", start=1, stop=0),
    ]
    decoder = stage("Sequence", decoders=decoders)
    agrees(
        t.save("s", model, ADDED, normalizer=stage("Sequence", normalizers=steps), decoder=decoder)
    )
    for scheme, splits in [("first", False), ("always", True), ("never", True)]:
        marks = stage("Metaspace", replacement="▁", prepend_scheme=scheme, split=splits)
        agrees(t.save("s", model, ADDED, pre_tokenizer=marks, decoder=decoder))
        plain = model | {"byte_fallback": False, "fuse_unk": splits}
        agrees(t.save("s", plain, ADDED, pre_tokenizer=marks, decoder=marks))


def test_wordpiece_and_pairs_of_texts():
    agrees(t.save_bert("bert"))
    roberta = stage("RobertaProcessing", cls=["a", 5], sep=["b", 6], trim_offsets=True)
    roberta["add_prefix_space"] = False
    for folder, frame, segments in [
        ("bert", lambda a, b: [2, *a, 3, *b, 3], lambda a, b: [0] * (a + 2) + [1] * (b + 1)),
        (
            bytes_after(post_processor=roberta),
            lambda a, b: [5, *a, 6, 6, *b, 6],
            lambda a, b: [0] * (a + b + 4),
        ),
    ]:
        first, second = (
            t.peer(folder).encode(x, add_special_tokens=False).ids for x in t.TEXTS[:2]
        )
        reply = t.ask({"open": folder}, {"encode": t.TEXTS[:2]})[1]
        assert reply == [frame(first, second), segments(len(first), len(second))]


def test_a_stream_gives_each_character_as_soon_as_it_is_whole_and_marks_bad_bytes():
    generator = random.Random(1)
    edges = b"a\x80\x8f\x90\x9f\xa0\xbf\xc0\xc2\xdf\xe0\xe1\xed\xef\xf0\xf1\xf4\xf5\xff"
    streams = [bytes(generator.choices(edges, k=12)) for _ in range(2000)]
    requests = [{"decode": list(data)} for data in [*streams, t.TEXTS[7].encode()]]
    _, *replies, emoji = t.ask({"open": bytes_after()}, *requests)
    for data, pieces in zip(streams, replies, strict=True):
        assert len(pieces) == len(data) + 1 and "".join(pieces) == data.decode(errors="replace")
    decoder = codecs.getincrementaldecoder("utf-8")()
    assert emoji[:-1] == [decoder.decode(bytes([byte])) for byte in t.TEXTS[7].encode()]
    assert t.ask({"open": "bpe"}, {"decode": [-1, 97, 10**6]})[1] == ["", "a", "", ""]


def test_one_long_word_is_encoded_and_a_heap_of_marks_is_refused():
    t.compare(bytes_after(), ["x" * 200_000, " " * 100_000 + "x"])
    folder = bytes_after(normalizer=stage("NFC"))
    assert t.ask({"open": folder}, {"encode": "a" + "\u0301\u0323" * 600})[1]["status"] == t.LIMIT


def test_past_a_limit_the_refusal_names_it():
    def steps(*each):
        return {"normalizer": stage("Sequence", normalizers=each)}

    def replace(regex, content=""):
        return stage("Replace", pattern={"Regex": regex}, content=content)

    spelling = stage("Sequence", pretokenizers=[byte_level(use_regex=False)] * 28)
    for stages, text, limit in [
        (steps(stage("NFKC")), "\uff9e\u0301" * 501, "1000 combining marks"),
        (steps(*[replace("a", "a" * 999)] * 9), "a", "256 times as long"),
        ({"pre_tokenizer": spelling}, "é", "256 times as long"),
        (steps(replace("(a|aa)+$")), "a" * 60 + "b", "10000000 steps"),
    ]:
        reply = t.ask({"open": bytes_after(**stages)}, {"encode": text})[1]
        assert reply["status"] == t.LIMIT and limit in reply["error"], reply
    t.compare(bytes_after(**steps(*[stage("NFKC")] * 30)), ["\ufdfa" * 9])
    refuses(bytes_after(**steps(*[stage("NFC")] * 31)), t.LIMIT, "more than 30 steps")
    refuses(bytes_after(*[split("a")] * 29), t.LIMIT, "more than 29 steps")


def refuses(folder, status, *parts):
    (reply,) = t.ask({"open": folder})
    assert reply["status"] == status and all(part in reply["error"] for part in parts), reply


def test_what_is_not_supported_is_named():
    for name, changes in [
        ("Unigram", {"model": {"type": "Unigram"}}),
        ("dropout", {"model": {"dropout": 0.1}}),
        ("Precompiled", {"normalizer": stage("Precompiled", precompiled_charsmap="A" * 999)}),
        ("UnicodeScripts", {"pre_tokenizer": stage("UnicodeScripts")}),
        ("Sideways", {"pre_tokenizer": split("a", "Sideways")}),
        ("[a-z&&[^b]]", {"pre_tokenizer": split("[a-z&&[^b]]")}),
        ("(a", {"pre_tokenizer": split("(a")}),
        ("Other", {"post_processor": stage("Other")}),
        ("CTC", {"decoder": stage("CTC")}),
        ("3.0", {"version": "3.0"}),
    ]:
        refuses(bytes_after(**changes), t.UNSUPPORTED, "bpe/tokenizer.json", name)


def test_a_damaged_folder_is_refused_with_the_cause():
    refuses("nowhere", t.INVALID, "nowhere/tokenizer.json", "No such file")
    refuses(bytes_after(model={"merges": ["a nothing"]}), t.INVALID, "merge 1", "lacks")
    refuses(bytes_after(model={"vocab": {"a": 0, "b": 0}}), t.INVALID, "another token")
    refuses(bytes_after(model={"vocab": {"a": -1}}), t.INVALID, "whole number")
    whole = Path(bytes_after(), "tokenizer.json").read_text()
    for text, cause in [(whole[:999], ":1: not JSON"), ("version https://git-lfs", "git lfs pull")]:
        Path("bpe/tokenizer.json").write_text(text)
        refuses("bpe", t.INVALID, cause)


def test_no_field_of_the_wrong_type_crashes():
    def damaged(value):
        yield from [None, -1, "", [], {}]
        if isinstance(value, dict):
            for key in list(value)[:8]:
                yield from (value | {key: other} for other in damaged(value[key]))
        elif isinstance(value, list) and value:
            yield from ([other, *value[1:]] for other in damaged(value[0]))

    small = {"vocab": {"a": 0, "b": 1, "ab": 2, "[UNK]": 3}, "merges": [["a", "b"]]}
    requests = []
    for folder in [t.save_bert("bert"), bytes_after(split("a"), normalizer=stage("NFC"))]:
        content = json.loads(Path(folder, "tokenizer.json").read_text())
        content["model"] |= small
        content["added_tokens"] = [{"id": 4, "content": "<s>", "lstrip": True}]
        for other in damaged(content):
            name = f"damaged{len(requests)}"
            os.mkdir(name)
            Path(name, "tokenizer.json").write_text(json.dumps(other))
            requests += [{"open": name}, {"encode": "ab <s> é"}, {"decode": [0, 1, 2, 3, 4]}]
    statuses = {reply.get("status") for reply in t.ask(*requests)[::3]}
    assert statuses == {None, t.INVALID, t.UNSUPPORTED}


def test_the_config_gives_roles_and_a_length_in_any_encoding():
    folder = bytes_after()
    for encoding, config, length in [
        ("utf-8-sig", {"eos_token": "</s>", "model_max_length": 512}, 512),
        ("utf-16", {"eos_token": {"content": "</s>"}, "model_max_length": 10**30}, 0),
    ]:
        Path(folder, "tokenizer_config.json").write_text(json.dumps(config), encoding)
        (reply,) = t.ask({"open": folder})
        assert (reply["eos"], reply["max_length"]) == (t.peer(folder).token_to_id("</s>"), length)


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    tap.run_module(globals())
