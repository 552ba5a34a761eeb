"""Writes the guides' model, models/pitch.onnx, and an input for it, notes.npy.

The model takes rows of sound, and gives the loudest frequency of each by a Fourier transform. It
computes its own weights, which Motley folds when it loads them, so the file is tiny.

    python make_pitch.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import onnx
import onnx.parser

RATE, SAMPLES = 8000, 800
BANDS = SAMPLES // 2
NOTES = 220, 330, 440

MODEL = f"""
<ir_version: 8, opset_import: ["" : 17]>
pitch (float[batch, {SAMPLES}] sound) => (float[batch] hertz)
<float zero = {{0}}, float one = {{1}}, float samples = {{{SAMPLES}}}, float bands = {{{BANDS}}},
 float radians = {{{2 * np.pi / SAMPLES}}}, float band_width = {{{RATE / SAMPLES}}},
 int64[1] last = {{1}}>
{{
    time = Range(zero, samples, one)
    times = Unsqueeze(time, last)
    band = Range(zero, bands, one)
    steps = Mul(times, band)
    angles = Mul(steps, radians)
    cosines = Cos(angles)
    sines = Sin(angles)

    real = MatMul(sound, cosines)
    imaginary = MatMul(sound, sines)
    real_power = Mul(real, real)
    imaginary_power = Mul(imaginary, imaginary)
    power = Add(real_power, imaginary_power)
    loudest = ArgMax<axis = 1, keepdims = 0>(power)
    number = Cast<to = 1>(loudest)
    hertz = Mul(number, band_width)
}}
"""

folder = Path(sys.argv[1])
(folder / "models").mkdir(parents=True, exist_ok=True)
onnx.save(onnx.parser.parse_model(MODEL), folder / "models/pitch.onnx")
sound = np.sin(2 * np.pi * np.outer(NOTES, np.arange(SAMPLES)) / RATE)
np.save(folder / "notes.npy", sound.astype(np.float32))
