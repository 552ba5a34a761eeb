"""motley explain, and what else shows simulated time: bench, traces and timelines."""

import itertools
import math
from pathlib import Path
from xml.etree import ElementTree

import harness as h

FEW = ["--runs", 3, "--warmup", 2, "--threads", 1]
SVG = "{http://www.w3.org/2000/svg}"


def simulated_card(flops="1e9"):
    """Only its arithmetic takes time, and 1 ms for each copy."""
    figures = (
        f'float32_flops = {flops}; link_latency = "1ms"; busy_watts = 50; price_per_hour = 36;'
    )
    Path("card.conf").write_text(f'kind = "gpu"; {figures}')
    return ["--set=plugins.sim.devices=card.conf", "--set=plugins.sim.launch=0s", "--devices=card"]


def product(name="y"):
    """2 million operations, so 2 ms on that card."""
    a, b, y = (h.value(label, [100, 100]) for label in ["a", "b", name])
    return h.save_model("product.onnx", [h.node("MatMul", ["a", "b"], name)], [a, b], [y])


def test_regions_have_reasons_and_add_up():
    result = h.report("explain", h.convolution(), *FEW, "--set=plugins.cpu.powercap_dir=.")
    regions = result["regions"]
    assert sorted(op for region in regions for op in region["operators"]) == ["Conv", "Relu", "Sin"]
    assert all(region["reason"] and region["samples"] and region["runs"] for region in regions)
    for key, total in result["total"].items():
        assert total > 0 and math.isclose(total, sum(r[key] for r in regions), rel_tol=1e-6)
    assert result["calibrated_now"] and not result["simulated"]
    (host,) = result["energy"]
    assert (host["metered"], host["joules"]) == (False, None) and "RAPL" in host["reason"]

    again = ["explain", "conv.onnx", *FEW, "--set=plugins.cpu.powercap_dir=."]
    assert not h.report(*again)["calibrated_now"]
    h.assert_has(h.motley(*again).stdout, "Region 0 on", "1 Conv", "why", "only estimated")


def test_a_meter_is_read_where_there_is_one():
    zone = Path("power/intel-rapl:0")
    zone.mkdir(parents=True)
    for name, text in {"name": "package-0", "energy_uj": "7", "max_energy_range_uj": "99"}.items():
        (zone / name).write_text(text)
    (host,) = h.report("explain", h.negation(), *FEW, "--set=plugins.cpu.powercap_dir=power")[
        "energy"
    ]
    assert host == {"hardware": "host", "metered": True, "joules": 0, "reason": None}


def test_a_wrong_estimate_is_learned_and_kept_until_the_profile_changes():
    def first_region(flops):
        flags = [*simulated_card(flops), "--set=plugins.sim.estimate_error=4", "--threads=1"]
        result = h.report("explain", product(), *flags, "--warmup=0", "--runs=3")
        assert result["simulated"] and result["regions"][0]["simulated"]
        return result["regions"][0]

    fresh, learned, faster = first_region("1e9"), first_region("1e9"), first_region("2e9")
    assert fresh["samples"] == 0 and abs(fresh["predicted_ms"] - 2) > 0.02
    want = {"measured_ms": 2, "estimated_joules": 0.1, "price": 2e-5}
    want |= {"predicted_ms": 2, "predicted_joules": 0.1, "predicted_price": 2e-5}
    assert all(math.isclose(learned[key], want[key], rel_tol=1e-3) for key in want), learned
    assert faster["samples"] == 0 and math.isclose(faster["measured_ms"], 1, rel_tol=1e-3)


def test_bench_and_explain_say_when_time_is_simulated():
    arguments = [product(), *simulated_card("1e6"), *FEW]
    result = h.report("bench", *arguments)
    assert result["simulated"] and 2000 < result["p50_ms"] < 2004
    assert result["placement"] == [{"device": "card", "nodes": 1, "regions": 1, "simulated": True}]
    h.assert_has(h.motley("bench", *arguments).stdout, "in simulated ms", "card (simulated)")
    h.assert_has(h.motley("explain", *arguments).stdout, "card (simulated)", "simulated 2000 ms")


def test_a_thrifty_policy_estimates_at_the_size_that_it_was_promised():
    a, b, y = h.value("a", ["N", 100]), h.value("b", [100, 100]), h.value("y", ["N", 100])
    model = h.save_model("rows.onnx", [h.node("MatMul", ["a", "b"], "y")], [a, b], [y])
    cards = [*simulated_card(), "--set=plugins.sim.devices=card.conf,card.conf", "--devices=sim"]
    for policy in "energy", "cost":
        words = ["explain", model, "--dim=N=100", *cards, *FEW, "--set=costs_file="]
        (region,) = h.report(*words, "--policy", policy)["regions"]
        h.assert_has(region["reason"], "first estimates of 2 ms here")


def test_a_trace_has_tracks_for_a_device_and_its_copies():
    h.motley("bench", product(), *simulated_card(), *FEW, "--trace", "t.json")
    trace = h.parse_strictly(Path("t.json").read_text())
    assert trace["otherData"]["simulated"]
    events = trace["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    regions, copies = ([e for e in events if e.get("cat") == kind] for kind in ["region", "copy"])
    assert [(names[e["tid"]], round(e["dur"])) for e in regions] == [("card", 2000)] * 5
    assert copies and all("copies" in names[e["tid"]] for e in copies)
    spans = sorted((e["tid"], e["ts"], e["ts"] + e["dur"]) for e in regions + copies)
    assert all(a[0] != b[0] or a[2] <= b[1] + 1e-6 for a, b in itertools.pairwise(spans))


def test_a_device_that_does_one_thing_at_a_time_has_one_track():
    cards = ["--set=plugins.sim.devices=ti-dsp,ti-dsp", "--devices=sim", "--set=costs_file="]
    work = ["--workload=cholesky", "--size=640", "--tile=128", "--runs=1", "--warmup=0"]
    h.motley("bench", *work, *cards, "--trace", "t.json")
    events = h.parse_strictly(Path("t.json").read_text())["traceEvents"]
    regions = {(e["args"]["device"], e["tid"]) for e in events if e.get("cat") == "region"}
    assert sorted(device for device, _ in regions) == ["ti-dsp", "ti-dsp-2"]


def test_a_timeline_is_well_formed_whatever_the_names():
    model = Path(product("<y>&\x01\uffffXY"))
    model.write_bytes(model.read_bytes().replace(b"XY", b"\xff\xc0"))
    model.rename("<&\x01\uffff>.onnx")
    h.motley("bench", "<&\x01\uffff>.onnx", *simulated_card(), *FEW, "--trace", "t.svg")
    picture = ElementTree.parse("t.svg").getroot()
    escaped = "copy <y>&\\x01\ufffd\\xff\\xc0"
    h.assert_has("".join(picture.itertext()), "in simulated time", escaped, "devices: card")
    bars = [bar for bar in picture.iter(f"{SVG}rect") if "region MatMul" in "".join(bar.itertext())]
    assert len(bars) == 5 and len({bar.get("width") for bar in bars}) == 1
    assert float(bars[0].get("width")) > 50
    h.motley("devices", "--trace", "empty.svg")
    h.assert_has("".join(ElementTree.parse("empty.svg").getroot().itertext()), "0 spans")
