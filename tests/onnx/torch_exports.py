"""Everyday modules, exported by `torch.onnx.export` with its defaults and again with free sizes,
against PyTorch's own results.

torch_exports.py [NAME...]
"""

import contextlib
import functools
import sys
import warnings

import harness as h
import numpy as np
import tap
import torch
import torch.nn.functional as F
import torch_networks as networks
from torch import nn
from torch.utils._pytree import tree_leaves

TOLERANCE = 1e-4  # of an output's largest value; float16 gets the second
HALF_TOLERANCE = 1e-2
FREE = torch.export.Dim.DYNAMIC


class Lambda(nn.Module):
    """A function of some modules and then the inputs."""

    def __init__(self, function, *parts):
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, *inputs):
        return self.function(*self.parts, *inputs)


def mobile():
    def forward(body, gate, head, x):
        x = body(x)
        return head((x * gate(x)).mean((2, 3))).softmax(-1)

    expand = nn.Conv2d(3, 16, 3, padding="same"), nn.BatchNorm2d(16), nn.Hardswish()
    depthwise = nn.Conv2d(16, 16, 5, 2, 2, groups=16), nn.SiLU(), nn.Dropout2d()
    gate = nn.AdaptiveAvgPool2d(1), nn.Conv2d(16, 16, 1), nn.Hardsigmoid()
    return Lambda(
        forward, nn.Sequential(*expand, *depthwise), nn.Sequential(*gate), nn.Linear(16, 5)
    )


def unet():
    def forward(first, down, up, last, x):
        skip = first(x)
        risen = F.interpolate(up(down(skip)), skip.shape[2:], mode="bilinear")
        return F.interpolate(last(torch.cat([skip, risen], 1)), scale_factor=2)

    first = nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"), nn.GroupNorm(2, 8), nn.Mish()
    down = nn.MaxPool2d(2, ceil_mode=True), nn.InstanceNorm2d(8, affine=True), nn.PReLU(8)
    last = nn.Conv2d(16, 8, 1), nn.PixelShuffle(2), nn.AvgPool2d(3, 1, 1), nn.Sigmoid()
    up = nn.ConvTranspose2d(8, 8, 3, 2, 1, 1)
    return Lambda(forward, nn.Sequential(*first), nn.Sequential(*down), up, nn.Sequential(*last))


def encoder():
    def forward(words, layers, ids):
        return layers(words(ids), src_key_padding_mask=ids == 0)

    layer = nn.TransformerEncoderLayer(32, 4, 64, activation="gelu", batch_first=True)
    layers = nn.TransformerEncoder(layer, 2, nn.LayerNorm(32), enable_nested_tensor=False)
    return Lambda(forward, nn.Embedding(50, 32), layers)


def translator():
    def forward(model, source, target):
        mask = nn.Transformer.generate_square_subsequent_mask(target.shape[1])
        return model(source, target, tgt_mask=mask, tgt_is_causal=True)

    return Lambda(forward, nn.Transformer(32, 4, 1, 1, 64, batch_first=True, norm_first=True))


def decoder():
    """Rotary positions, grouped queries, RMSNorm and a gated perceptron."""

    def rotate(x):
        angles = torch.outer(torch.arange(x.shape[2]).float(), 100 ** -(torch.arange(4) / 4))
        low, high = x.chunk(2, -1)
        cos, sin = angles.cos(), angles.sin()
        return torch.cat([low * cos - high * sin, high * cos + low * sin], -1)

    def forward(words, norm, project, rise, fall, ids):
        x = words(ids)
        q, k, v = project(norm(x)).unflatten(-1, (8, 8)).transpose(1, 2).split([4, 2, 2], 1)
        heads = F.scaled_dot_product_attention(
            rotate(q), rotate(k), v, is_causal=True, enable_gqa=True
        )
        gate, value = rise(x + heads.transpose(1, 2).flatten(2)).chunk(2, -1)
        logits = fall(F.silu(gate) * value)[:, -1].log_softmax(-1)
        return logits, logits.argmax(-1)

    linears = nn.Linear(32, 64, bias=False), nn.Linear(32, 96), nn.Linear(48, 50)
    return Lambda(forward, nn.Embedding(50, 32), nn.RMSNorm(32), *linears)


def vision_transformer():
    def forward(patches, token, attention, x):
        x = patches(x).flatten(2).mT
        x = torch.cat([token.weight.expand(x.shape[0], -1, -1), x], 1)
        mixed, weights = attention(x, x, x)
        return F.normalize(F.gelu(mixed, approximate="tanh")[:, 0]), weights

    attention = nn.MultiheadAttention(32, 4, batch_first=True)
    return Lambda(forward, nn.Conv2d(3, 32, 4, 4), nn.Embedding(1, 32), attention)


def recurrent(kind, **options):
    return Lambda(lambda layers, x: layers(x), kind(8, 16, batch_first=True, **options))


def speech():
    def forward(layers, sound):
        bins = torch.stft(sound, 32, 16, window=torch.hann_window(32), return_complex=True)
        return layers(bins.abs().square().log1p())

    first = nn.utils.parametrizations.weight_norm(nn.Conv1d(17, 16, 3, padding=2, dilation=2))
    rest = nn.GLU(1), nn.BatchNorm1d(8), nn.ELU(), nn.MaxPool1d(2), nn.ConvTranspose1d(8, 4, 4, 2)
    return Lambda(forward, nn.Sequential(first, *rest))


def video():
    return nn.Sequential(nn.Conv3d(3, 4, 3), nn.BatchNorm3d(4), nn.LeakyReLU(), nn.AvgPool3d(2))


def recommender():
    def forward(table, layers, ids):
        scores = layers(table(ids).mean(1))
        return scores.topk(3), F.cosine_similarity(scores, scores.flip(1)), scores.std(1)

    layers = nn.Sequential(nn.Linear(8, 16), nn.BatchNorm1d(16), nn.Softplus(), nn.Linear(16, 9))
    return Lambda(forward, nn.Embedding(50, 8), layers)


def indexing(x):
    y = x.clone()
    y[:, 1:3] = x[:, :2].cumsum(1)
    y[y > 1] = 0
    order = x.argsort(1)
    sums = torch.zeros_like(x).scatter_add(1, order // 2, x)
    picked = x[torch.arange(x.shape[0]), x.argmax(1)]
    return y.roll(1, 1).tril(), sums, picked, x[x > 0], F.one_hot(order[:, 0], 16)


def shaping(x):
    pairs = torch.einsum("bi,bj->bij", x, x)
    stacked = torch.stack([x[:, 0], x[:, 2]]).repeat(2, 1)
    windows = F.pad(x, (1, 2), mode="replicate").unfold(1, 3, 2)
    pieces = x.split([4, x.shape[1] - 4], 1)
    return pairs.logsumexp(1), stacked, windows, x.repeat_interleave(2, 1), *pieces


def warping(x):
    turn = x.mean((2, 3))[:, None].repeat(1, 2, 1) + torch.eye(2, 3)
    warped = F.grid_sample(x, F.affine_grid(turn, x.shape, False), align_corners=False)
    return warped, F.interpolate(x, (7, 9), mode="bicubic"), F.unfold(x, 3, padding=1)


def branching(x):
    return torch.cond(x.sum() > 0, lambda x: x.sin(), lambda x: x.cos(), (x,))


def reals(*shape, dtype=torch.float32):
    """A maker of inputs."""
    return shape, lambda sizes: torch.randn(sizes, dtype=dtype)


def words(*shape):
    """The last of each row is padding."""
    return shape, lambda sizes: F.pad(torch.randint(1, 50, sizes)[:, 1:], (0, 1))


# A range stands for a free size: the export sees its start, and the second run its stop.
BATCH, LENGTH, SIDE = range(2, 3), range(6, 11), range(16, 28)
IMAGES = reals(BATCH, 3, SIDE, SIDE)
STEPS = reals(BATCH, 6, 8)  # PyTorch fixes the length for a recurrent layer
MODULES = {
    "resnet": (lambda: networks.resnet18(8, 10), reals(BATCH, 3, range(64, 80), range(64, 96))),
    "mobile": (mobile, IMAGES),
    "unet": (unet, IMAGES),
    "encoder": (encoder, words(BATCH, LENGTH)),
    "translator": (translator, reals(BATCH, LENGTH, 32), reals(BATCH, range(5, 7), 32)),
    "decoder": (decoder, words(BATCH, LENGTH)),
    "vision_transformer": (vision_transformer, IMAGES),
    "lstm": (lambda: recurrent(nn.LSTM, num_layers=2, bidirectional=True), STEPS),
    "gru": (lambda: recurrent(nn.GRU), STEPS),
    "speech": (speech, reals(BATCH, range(256, 400))),
    "video": (video, reals(BATCH, 3, LENGTH, 8, 8)),
    "recommender": (recommender, words(BATCH, LENGTH)),
    "half": (lambda: networks.perceptron().half(), reals(BATCH, 64, dtype=torch.float16)),
    "indexing": (lambda: Lambda(indexing), reals(BATCH, LENGTH)),
    "shaping": (lambda: Lambda(shaping), reals(BATCH, LENGTH)),
    "warping": (lambda: Lambda(warping), reals(BATCH, 3, 16, 16)),  # PyTorch fixes its sides
    "branching": (lambda: Lambda(branching), reals(BATCH, LENGTH)),
}


def made(inputs, end):
    return tuple(
        make([getattr(size, end) if isinstance(size, range) else size for size in shape])
        for shape, make in inputs
    )


def compare(module, arguments):
    with torch.no_grad():
        expected = [tensor.numpy() for tensor in tree_leaves(module(*arguments))]
    names = [given["name"] for given in h.report("inspect", "m.onnx")["inputs"]]
    inputs = [
        f"--input={name}={h.npy(f'{name}.npy', tensor.numpy())}"
        for name, tensor in zip(names, arguments, strict=True)
    ]
    for devices in ("--devices=cpu", "--prefer=onednn"):
        outputs = h.report("run", "m.onnx", *inputs, "--output-dir=out", devices)["outputs"]
        for output, wanted in zip(outputs, expected, strict=True):
            share = {"float32": TOLERANCE, "float16": HALF_TOLERANCE}.get(wanted.dtype.name, 0)
            np.testing.assert_allclose(
                np.load(output["file"]),
                wanted,
                rtol=0,
                atol=share * np.abs(wanted).max(),
                err_msg=f"{output['name']} with {devices}",
                strict=True,
            )


def check(build, inputs, is_free):
    torch.manual_seed(0)
    module, arguments = build().eval(), made(inputs, "start")
    options = {}
    if is_free:
        sizes = torch.export.ShapesCollection()
        for tensor, (shape, _) in zip(arguments, inputs, strict=True):
            sizes[tensor] = {i: FREE for i, size in enumerate(shape) if isinstance(size, range)}
        options["dynamic_shapes"] = sizes.dynamic_shapes(module, arguments)
    with open("export.log", "w") as log, contextlib.redirect_stdout(log):
        torch.onnx.export(module, arguments, "m.onnx", **options)
    compare(module, arguments)
    if is_free:
        compare(module, made(inputs, "stop"))


def refuses_a_bag():
    with open("export.log", "w") as log, contextlib.redirect_stdout(log):
        torch.onnx.export(nn.EmbeddingBag(50, 8).eval(), (torch.ones(2, 6, dtype=int),), "m.onnx")
    h.fails(4, ["SequenceEmpty is not supported"], "bench", "m.onnx")


def refuses_a_free_count_of_pieces():
    module, sizes = Lambda(lambda x: x.split(4, 1)[0]).eval(), torch.export.ShapesCollection()
    sizes[x := torch.ones(2, 6)] = {1: FREE}
    with open("export.log", "w") as log, contextlib.redirect_stdout(log):
        torch.onnx.export(module, (x,), "m.onnx", dynamic_shapes=sizes.dynamic_shapes(module, (x,)))
    h.fails(4, ["SplitToSequence is not supported"], "bench", "m.onnx")


warnings.simplefilter("ignore")
print(f"# PyTorch {torch.__version__}")
tests = [
    (
        f"{name}, with {'free' if is_free else 'fixed'} sizes",
        functools.partial(check, build, inputs, is_free),
    )
    for name, (build, *inputs) in MODULES.items()
    if name in sys.argv[1:] or len(sys.argv) == 1
    for is_free in (False, True)
]
tests.append(("EmbeddingBag, which is exported with a sequence, is refused", refuses_a_bag))
tests.append(("so is a split into a free count of pieces", refuses_a_free_count_of_pieces))
tap.run((name, functools.partial(h.in_scratch, test)) for name, test in tests)
