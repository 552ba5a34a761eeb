"""Chat templates against Jinja itself, set up as the transformers package has it."""

import json
import os
import random
import re
import tempfile
import time
from pathlib import Path

import jinja2.sandbox
import tap
import tokenizing as t

TEMPLATES = [path.read_text() for path in sorted(Path(__file__).parent.glob("templates/*.jinja"))]
TOKENS = {"bos_token": "<s>", "eos_token": "</s>"}
TURNS = [
    {"role": "system", "content": " Speak {{ plainly }}.\n"},
    {"role": "user", "content": "\u3000" + t.TEXTS[7]},
    {"role": "assistant", "content": "<think>Hm</think>\n\n" + t.TEXTS[4]},
    {"role": "user", "content": t.TEXTS[8]},
]
CHATS = [TURNS, TURNS[1:], TURNS[:2], [{"role": "user", "content": ""}]]
VALUES = {"n": 7, "s": " Héllo wörld ", "l": [3, 1, 2], "m": {"a": 1, "b": [True, None, "é\n"]}}
EXPRESSIONS = """
    1 + 2 * 3 - -n // 2 ; -n % 3 ; n ~ s ~ none ~ true ; n < 7 ; n <= 7 ; n > 6 ; n >= 8 ; 1 == true
    not n == 7 ; not not s ; n and s ; 0 or '' or 'x' ; [] or 1 ; nothing ; nothing == {} ; m.zz
    'a' if n > 9 else 'b' if n > 5 else 'c' ; 'a' if false ; 2 in l ; 'a' not in m ; 'é' in s
    s[2] ; s[-3:] ; s[::-2] ; s[99:] ; l[-1] ; l[5] ; l.0 ; l[:-1] | join ; l[-9:9] | join('+')
    l[2:0:-1] | join ; (l + [4,]) | length ; s | length ; s | reverse ; l | reverse | first
    s.strip() ; s.rstrip(' dl') ; s | trim | upper ; s.lower() ; s | title
    s.split('l') | join('|') ; 'a.b (c) 1d'.title() ; 'a.b (c) 1d' | title
    s.split('l', 1) | last ; s.endswith('') ; 'a'.endswith('ba') ; s | replace('l', 'LL')
    m | tojson ; m | tojson(indent=2) ; m.keys() | join ; m.values() | first ; m | list | last
    m.get('z') ; m.get('z', 4) ; '' | default('d', true) ; n | string + 'x' ; range(3) | join
    range(5, 0, -2) | join ; l | select('odd') | join ; l | reject('eq', 1) | join ; n is even
    s is iterable ; m is mapping ; l is mapping ; n is not string ; true is number ; n is eq 7
    'a' "b" ; '\\u00e9\\x41\\'\\q\\\\' ; "}}" ; {'k': {'j': 1}}['k'].j ; namespace(a=1).a
"""
STATEMENTS = [
    "{% for k, v in m.items() %}{{ loop.index }}{{ k }}{{ loop.revindex0 }}{% endfor %}",
    "{% for x in [] %}a{% else %}b{% endfor %}{% for x in nothing %}a{% endfor %}",
    "{% for x in l %}{% if x == 2 %}{% break %}{% endif %}{{ loop.previtem }}{% endfor %}",
    "{% for x in l %}{{ loop.depth }}{{ loop.depth0 }}{% endfor %}",
    "{% set n = 1 %}{% for x in l %}{{ n }}{% set n = x %}{{ n }}{% endfor %}{{ n }}",
    "{% set text %} a{{ n }} {% endset %}{{ text | trim }}",
    "{% macro f(a, b=2) %}{{ a }}{{ f(a - 1, b=b) if a else b }}{% endmacro %}{{ f(3) }}",
    "a\r\nb\rc{ d }\n\n",
]


def raise_exception(message):
    raise ValueError(message)


JINJA = jinja2.sandbox.ImmutableSandboxedEnvironment(
    trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
)
JINJA.globals |= {"raise_exception": raise_exception, "strftime_now": time.strftime}
JINJA.filters["tojson"] = lambda x, ensure_ascii=False, indent=None: json.dumps(
    x, ensure_ascii=ensure_ascii, indent=indent
)


def peer(source):
    source = source.replace("% generation", "% if true").replace("endgeneration", "endif")
    return JINJA.from_string(source)


def render(*sources):
    return t.ask(*({"template": source, "variables": VALUES} for source in sources))


def agree(sources):
    for source, got in zip(sources, render(*sources), strict=True):
        want = peer(source).render(VALUES)
        assert got == want, f"{source!r}: {got!r} != {want!r}"


def chat(template, *chats):
    config = TOKENS | {"chat_template": template}
    Path(t.save_bert("model"), "tokenizer_config.json").write_text(json.dumps(config))
    return t.ask({"open": "model"}, *({"chat": messages} for messages in chats))[1:]


def test_the_common_formats():
    assert len(TEMPLATES) == 4
    for source in TEMPLATES:
        fixed = TOKENS | {"add_generation_prompt": True, "tools": None}
        assert chat(source, *CHATS) == [peer(source).render(fixed, messages=x) for x in CHATS]


def test_a_template_is_found_wherever_folders_keep_it():
    assert "no chat template" in chat(None, TURNS)[0]["error"]
    named = [{"name": "tool_use", "template": "a"}, {"name": "default", "template": "b"}]
    assert chat(named, TURNS) == ["b"]
    Path("model/chat_template.jinja").write_text("c{{ eos_token }}\r\n", "utf-8-sig")
    assert chat(named, TURNS) == ["c</s>"]
    os.remove("model/chat_template.jinja")


def test_a_template_may_refuse_the_messages():
    refusal = {"status": t.INVALID, "error": "chat template: Roles must alternate"}
    assert chat(TEMPLATES[2], TURNS[2:]) == [refusal]


def test_expressions_and_statements():
    agree([f"{{{{ {text} }}}}" for text in re.split(" ; |\n", EXPRESSIONS.strip())] + STATEMENTS)


def test_white_space_around_tags():
    generator = random.Random(1)

    def tag():
        opening, closing = generator.choices(["", "", "-", "+"], k=2)
        return generator.choice(
            [
                f"{{%{opening} set a = 1 {closing}%}}",
                f"{{#{opening} note {closing}#}}",
                f"{{{{{opening} n {closing.strip('+')}}}}}",
            ]
        )

    def text():
        return "".join(generator.choices(" \t\n\nx", k=generator.randrange(4)))

    agree([text() + tag() + text() + tag() + text() for _ in range(500)])


def test_what_is_not_understood_is_named_with_its_line():
    for source, name in [
        ("{{ l | batch(2) }}", 'filter "batch"'),
        ("{{ s.zfill(2) }}", 'method "zfill"'),
        ("{{ lipsum() }}", 'function "lipsum"'),
        ("{{ n is callable }}", 'test "callable"'),
        ("{{ l | join(attribute='a') }}", "these arguments"),
        ("{% include 'other' %}", 'tag "include"'),
        ("{{ l }}", "a list as text"),
        ("{{ s + n }}", "a string + a number"),
        ("{{ nothing.more }}", 'no "more"'),
        ("{{ nothing | tojson }}", "undefined"),
        ("{{ l | tojson(indent=0) }}", "indent"),
        ("{% for a, b in [l] %}{% endfor %}", "too many"),
        ("{% macro f(a) %}{% endmacro %}{{ f(b=1) }}", "these arguments"),
        ("{{ 1 < n < 3 }}", "chain"),
        ("{{ 0.5 }}", "whole number"),
        ("{% if n %}", "expected endif"),
        ("{% endfor %}", '"endfor" ends nothing'),
        ("{% set a = namespace() %}{% set a.a = [a] %}", "namespace"),
    ]:
        (reply,) = render("\n" + source)
        assert reply["status"] == t.UNSUPPORTED and name in reply["error"], reply
        assert reply["error"].startswith("line 2: ")


def test_endless_work_is_ended():
    for reply in render(
        "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}",
        "{{ " + "(" * 100_000 + " }}",
        "{{ 1" + " + 1" * 100_000 + " }}",
        "{% for a in range(9999) %}{% for b in range(9999) %}{% endfor %}{% endfor %}",
        "{% set a = namespace(s=s) %}{% for b in range(99) %}{% set a.s = a.s + a.s %}{% endfor %}",
    ):
        assert reply["status"] == t.LIMIT, reply
        assert "more than 100 deep" in reply["error"] or "more than 256 Mi" in reply["error"], reply
    for source, limit in [
        ("{{ range(100001) }}", "100000 numbers"),
        ("{% macro f() %}{% endmacro %}" * 65, "64 macros"),
    ]:
        assert limit in render(source)[0]["error"]


def test_no_damaged_template_crashes():
    generator = random.Random(2)
    variables = TOKENS | {"messages": TURNS}
    requests = []
    for source in generator.choices(TEMPLATES, k=2000):
        start = generator.randrange(len(source))
        damaged = source[:start] + source[start + generator.choice([1, 2, 5, 9999]) :]
        requests.append({"template": damaged, "variables": variables})
    statuses = {reply["status"] for reply in t.ask(*requests) if isinstance(reply, dict)}
    assert statuses == {t.UNSUPPORTED, t.INVALID}


with tempfile.TemporaryDirectory() as scratch:
    os.chdir(scratch)
    tap.run_module(globals())
