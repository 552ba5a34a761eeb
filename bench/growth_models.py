"""Models of about a given number of nodes. Their tensors are tiny, so that the cost of the graph
itself shows. Each has a free batch, and rows of WIDTH."""

from collections.abc import Callable, Sequence

import numpy as np
import onnx
from networks import Encoder, ImageNetwork, Network
from onnx import TensorProto, helper

WIDTH = 32
ROWS: list[str | int] = ["N", WIDTH]


def declare(name: str, dtype: int = TensorProto.FLOAT) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, dtype, None)


def begin(net: Network) -> str:
    net.inputs.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, ROWS))
    return "x"


def end(net: Network, outputs: Sequence[str]) -> onnx.ModelProto:
    results = [declare(name) for name in outputs]
    graph = helper.make_graph(net.nodes, net.name, net.inputs, results, net.constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)


def repeat(net: Network, nodes: int, block: Callable[[str], str]) -> onnx.ModelProto:
    x = begin(net)
    while len(net.nodes) < nodes:
        x = block(x)
    return end(net, [x])


def dense(net: Network, x: str) -> str:
    product = net.node("MatMul", x, net.normal([WIDTH, WIDTH], WIDTH**-0.5))
    return net.node("Tanh", net.node("Add", product, net.normal([WIDTH], 0.1)))


def chain(nodes: int) -> onnx.ModelProto:
    net = Network("chain")
    return repeat(net, nodes, lambda x: net.node("Tanh", net.node("Add", x, net.constant(0.1))))


def layers(nodes: int) -> onnx.ModelProto:
    net = Network("layers")
    return repeat(net, nodes, lambda x: dense(net, x))


def convolutions(nodes: int) -> onnx.ModelProto:
    net = ImageNetwork("convolutions")
    x = net.node("Reshape", begin(net), net.constant([-1, 8, 2, 2], np.int64))
    while len(net.nodes) < nodes:
        x = net.node("Relu", net.convolve(x, (8, 8), 3 if len(net.nodes) % 2 else 1, gain=0.5))
    return end(net, [x])


class TinyEncoder(Encoder):
    TOKENS, WIDTH, HEADS = 1, WIDTH, 2

    def linear(self, x: str, depth: int = WIDTH, width: int = WIDTH) -> str:
        return super().linear(x, depth, width)


def encoder(nodes: int) -> onnx.ModelProto:
    """Residual blocks of attention, which all read one mask."""
    net = TinyEncoder("encoder")
    x = net.reshape(begin(net), WIDTH)
    mask = net.node("ReduceMean", x, axes=[-1])
    while len(net.nodes) < nodes:
        x = net.normalize(net.node("Add", net.attend(x, mask), x))
        x = net.normalize(net.node("Add", net.linear(net.gelu(net.linear(x))), x))
    return end(net, [x])


def unrolled(nodes: int) -> onnx.ModelProto:
    """A recurrent layer written out: every step reads the input, and the same weights."""
    net = Network("unrolled")
    weights = net.normal([WIDTH, WIDTH], WIDTH**-0.5)

    def step(x: str) -> str:
        return net.node("Tanh", net.node("Add", net.node("MatMul", x, weights), "x"))

    return repeat(net, nodes, step)


def skips(nodes: int) -> onnx.ModelProto:
    """A U-Net: half of the values are alive at once, in several sizes."""
    net = Network("skips")
    x = begin(net)
    kept: list[str] = []
    while len(net.nodes) < nodes / 2:
        x = net.node("Softmax", x)
        kept.append(net.node("Concat", *[x] * (1 + len(kept) % 3), axis=1))
    while kept:
        x = net.node("Add", x, net.node("ReduceMean", kept.pop(), axes=[1]))
    return end(net, [x])


def fan(nodes: int) -> onnx.ModelProto:
    """One value goes to every node, and one Concat and one Sum take all their results."""
    net = Network("fan")
    x = begin(net)
    branches = [net.node("Mul", x, net.constant(i / nodes)) for i in range(nodes)]
    return end(net, [net.node("Concat", *branches, axis=1), net.node("Sum", *branches)])


def split(nodes: int) -> onnx.ModelProto:
    """One node has an output for each of the others."""
    net = Network("split")
    wide = net.node("Tile", begin(net), net.constant([1, nodes], np.int64))
    parts = [f"part_{i}" for i in range(nodes)]
    net.nodes.append(helper.make_node("Split", [wide], parts, axis=1))
    return end(net, [net.node("Concat", *(net.node("Tanh", part) for part in parts), axis=1)])


def ports(nodes: int) -> onnx.ModelProto:
    """Each node has an input, a weight and an output of its own."""
    net = Network("ports")
    inputs = [net.input(f"x{i}", [1, WIDTH]) for i in range(nodes)]
    return end(net, [net.node("Add", x, net.normal([WIDTH], 1)) for x in inputs])


def shapes(nodes: int) -> onnx.ModelProto:
    """Each Reshape computes its target, as exporters write it."""
    net = Network("shapes")

    def block(x: str) -> str:
        rows = net.node("Gather", net.node("Shape", x), net.constant([0], np.int64))
        rows = net.node("Cast", net.node("Cast", rows, to=TensorProto.FLOAT), to=TensorProto.INT64)
        target = net.node("Concat", rows, net.constant([WIDTH], np.int64), axis=0)
        return net.node("Tanh", net.node("Reshape", x, target))

    return repeat(net, nodes, block)


def folded(nodes: int) -> onnx.ModelProto:
    """Nearly all of it is constant, and ends in one Concat."""
    net = Network("folded")
    row = helper.make_tensor("row", TensorProto.FLOAT, [1, WIDTH], range(WIDTH))
    rows = [net.node("Neg", net.node("Constant", value=row)) for _ in range(nodes // 2)]
    return end(net, [net.node("Gemm", begin(net), net.node("Concat", *rows, axis=0), transB=1)])


def branches(nodes: int) -> onnx.ModelProto:
    """Every If depends on the one before, and so ends a stage."""
    net = Network("branches")

    def block(x: str) -> str:
        def branch(op: str) -> onnx.GraphProto:
            name = f"{op}_in_{len(net.nodes)}"
            return helper.make_graph([helper.make_node(op, [x], [name])], name, [], [declare(name)])

        test = net.node("Less", net.node("ReduceSum", x, keepdims=0), net.constant(0))
        return net.node("If", test, then_branch=branch("Neg"), else_branch=branch("Sin"))

    return repeat(net, nodes * 3 // 5, block)


def functions(nodes: int) -> onnx.ModelProto:
    """Each call is of another of the model's own functions."""
    net = Network("functions")
    x, defined = begin(net), []
    body = [helper.make_node("Sin", ["a"], ["b"]), helper.make_node("Add", ["a", "b"], ["c"])]
    for i in range(nodes // len(body)):
        opsets = [helper.make_opsetid("", 13)]
        defined.append(helper.make_function("own", f"F{i}", ["a"], ["c"], body, opsets))
        x = net.node(f"F{i}", x, domain="own")
    model = end(net, [x])
    model.functions.extend(defined)
    model.opset_import.append(helper.make_opsetid("own", 1))
    return model


def unknown(nodes: int) -> onnx.ModelProto:
    """Each node has another operator, which nothing knows."""
    net = Network("unknown")
    x = begin(net)
    return end(net, [net.node(f"Unknown{i}", x) for i in range(nodes)])


def alternating(nodes: int) -> onnx.ModelProto:
    """onednn takes Relu and not Neg, so where it is preferred each node is a region."""
    net = Network("alternating")
    net.input("x", [1, WIDTH])
    x = "x"
    while len(net.nodes) < nodes:
        x = net.node("Neg", net.node("Relu", x))
    return end(net, [x])


def heavy(mebibytes: int) -> onnx.ModelProto:
    """Eight products, whose weights have that size together."""
    net = Network("heavy")
    inner = (mebibytes << 20) // (8 * 4 * 512)
    x = net.node("MatMul", begin(net), net.normal([WIDTH, 512], WIDTH**-0.5))
    for _ in range(4):
        x = net.node("Tanh", net.node("MatMul", x, net.normal([512, inner], 512**-0.5)))
        x = net.node("MatMul", x, net.normal([inner, 512], inner**-0.5))
    return end(net, [x])
