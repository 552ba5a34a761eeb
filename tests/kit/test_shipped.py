"""Every module that the build makes passes the kit, and is really put to the test."""

import functools

import harness as h
import tap

# A plugin with no device here has a script of its own, which gives it one: tests/NAME/check.
IDLE = {plugin["name"] for plugin in h.report("plugins")["disabled"]}
MODULES = sorted(m for m in (h.BUILD / "core/.libs/motley").glob("*.so") if m.stem not in IDLE)
SETTINGS = {"sim": ["--set", "plugins.sim.devices=h100"]}

# A skip of these would mean that the kit passed the interface without using it.
CENTRAL_RULES = {"matches-cpu", "places", "serial-result", "unknown-operators", "same-results"}
CENTRAL_RULES |= {"posts-all", "replays", "stops", "lone-rank", "routes", "keeps-sessions"}
# These work only together, and on a program, which the kit lacks. tests/runner stops their jobs.
SANDBOXED = {"sandbox", "container", "function", "script", "wasm"}

# The kit must have a case for each of these.
COMMON = """
    Conv ConvTranspose Gemm MatMul LSTM GRU Einsum MaxPool AveragePool GlobalAveragePool
    GlobalMaxPool BatchNormalization LayerNormalization InstanceNormalization GroupNormalization
    Dropout Softmax LogSoftmax Relu LeakyRelu PRelu Elu Selu Gelu Sigmoid HardSigmoid HardSwish
    Tanh Softplus Clip Add Sub Mul Div Mod Pow Sum Mean Min Max Abs Neg Sign Floor Ceil Round
    Reciprocal Sqrt Exp Log Sin Cos Erf Equal Less LessOrEqual Greater GreaterOrEqual And Or Xor
    Not Where IsNaN IsInf ReduceSum ReduceMean ReduceProd ReduceMax ReduceMin ReduceL1 ReduceL2
    ReduceSumSquare ReduceLogSum ReduceLogSumExp ArgMax ArgMin CumSum TopK Reshape Flatten Squeeze
    Unsqueeze Identity Cast CastLike Transpose Concat Split Slice Expand Tile Trilu Pad Resize
    DepthToSpace GridSample Gather GatherElements GatherND ScatterND ScatterElements
    ConstantOfShape Range
"""


def passes(module):
    verdict = h.report("plugin", "check", module, *SETTINGS.get(module.stem, []))
    assert verdict["plugin"] == module.stem and verdict["failed"] == 0
    if module.stem in SANDBOXED:
        return
    central = [rule for rule in verdict["rules"] if rule["name"] in CENTRAL_RULES]
    assert central and all(rule["status"] == "passed" for rule in central), central
    if module.stem == "cpu":
        agreed = {tally["name"] for tally in verdict["operators"] if tally["agreed"]}
        assert agreed == {tally["name"] for tally in verdict["operators"]}
        assert not set(COMMON.split()) - agreed


assert MODULES
tap.run((module.stem, functools.partial(passes, module)) for module in MODULES)
