"""Images, texts and archives as the inputs of motley run."""

import json
import zipfile
from pathlib import Path

import harness as h
import numpy as np
import tokenizing
from PIL import Image, ImageOps

RANDOM = np.random.default_rng(0)


def taken(shape, *flags, dtype=np.float32):
    """What a model with such an input is given."""
    ends = [h.value("x", shape, dtype)], [h.value("y", shape, dtype)]
    model = h.save_model("same.onnx", [h.node("Identity", ["x"], "y")], *ends)
    h.report("run", model, "--output-dir=out", "--input", *flags)
    return np.load("out/y.npy")


def photo(width=37, height=23):
    return Image.fromarray(RANDOM.integers(0, 256, (height, width, 3), np.uint8))


def pixels(path):
    return taken(["H", "W", 3], path, dtype=np.uint8)


def test_every_kind_of_file_gives_the_pixels_that_pillow_sees():
    for mode in ["RGB", "RGBA", "L", "LA", "P", "1"]:
        photo().convert(mode).save("a.png")
        assert np.array_equal(pixels("a.png"), Image.open("a.png").convert("RGB")), mode
    deep = RANDOM.integers(0, 256, (5, 7))
    Image.fromarray((deep * 257).astype(np.uint16)).save("a.png")
    assert np.array_equal(pixels("a.png")[..., 1], deep)
    for mode, saving in [("RGB", {}), ("RGB", {"progressive": True}), ("L", {})]:
        photo().convert(mode).save("a.jpg", **saving)
        theirs = np.array(Image.open("a.jpg").convert("RGB"), int)
        assert abs(pixels("a.jpg") - theirs).max() <= 1, mode


def test_a_photo_with_the_empty_scan_fields_that_phones_write_is_read():
    photo().save("a.jpg")
    whole, before = Path("a.jpg").read_bytes(), pixels("a.jpg")
    Path("a.jpg").write_bytes(whole.replace(b"\3\x11\0\x3f\0", b"\3\x11\0\0\0"))
    assert Path("a.jpg").read_bytes() != whole and np.array_equal(pixels("a.jpg"), before)


def test_a_photo_is_turned_upright():
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[0x112], exif.endian = orientation, "<>"[orientation % 2]
        for path in "a.jpg", "a.png":
            photo().save(path, exif=exif)
            theirs = np.array(ImageOps.exif_transpose(Image.open(path)), int)
            assert abs(pixels(path) - theirs).max() <= 1, (path, orientation)


def resized(image, size, box=None):
    """By channel, in floats."""
    return np.array([band.convert("F").resize(size, Image.BILINEAR, box) for band in image.split()])


def test_size_and_normalisation_are_as_stated():
    image = photo(60, 40)
    image.save("a.png")
    for size in (16, 12), (90, 70), (60, 9):
        got = taken([1, 3, size[1], size[0]], "a.png")
        assert np.allclose(got[0], resized(image, size) / 255, atol=1e-5), size
    got = taken(["N", 3, "H", "W"], "a.png", "--image-size=20", "--crop", "--pixel-range=255")
    assert np.allclose(got[0], resized(image, (20, 20), (10, 0, 50, 40)), atol=1e-3)
    got = taken([1, 40, 60, 3], "a.png", "--bgr", "--mean=0.1,0.2,0.3", "--std=0.5")
    assert np.allclose(
        got[0], (np.array(image)[..., ::-1] / 255 - [0.1, 0.2, 0.3]) / 0.5, atol=1e-5
    )
    assert abs(taken([1, 1, 40, 60], "a.png")[0, 0] * 255 - image.convert("L")).max() < 0.6
    done = h.motley("run", "same.onnx", "--input=a.png")
    h.assert_has(done.stderr, "kept at --image-size 60x40", "grey from 0 to 1", "--mean 0 --std 1")


def test_an_image_that_cannot_be_used_says_why():
    model = h.negation(shape=[1, 3, 8, 8])
    for path in "a.png", "a.jpg":
        photo().save(path)
        whole = Path(path).read_bytes()
        for size in 12, 100, len(whole) // 2, len(whole) - 40:
            Path("cut").write_bytes(whole[:size])
            h.fails(3, ["cut: "], "run", model, "--input=cut")
    photo().convert("CMYK").save("print.jpg")
    h.fails(4, ["CMYK"], "run", model, "--input=print.jpg")
    Path("deep.jpg").write_bytes(whole.replace(b"\xff\xc0\0\x11\x08", b"\xff\xc1\0\x11\x0c"))
    h.fails(4, ["not supported", "precision 12"], "run", model, "--input=deep.jpg")
    for flag in (
        "--mean=1,2",
        "--mean=1,nan",
        "--mean=1,",
        "--std=1,0",
        "--image-size=3x",
        "--pixel-range=x",
    ):
        h.fails(2, [flag.split("=")[0]], "run", model, "--input=a.png", flag)
    h.fails(3, ["[1,3,9,9]"], "run", model, "--input=a.png", "--image-size=9")
    h.fails(3, ["no place for"], "run", h.negation(), "--input=a.png")
    h.fails(2, ["image"], "run", model, "--input", h.npy("x.npy", np.ones((1, 3), "f")), "--bgr")


def test_an_archive_feeds_inputs_by_name():
    a, b = h.floats([5, 6]), h.floats([1, 3])
    for save in np.savez, np.savez_compressed:
        save("both.npz", b=b, a=a)
        assert h.report("run", h.difference(), "--input=both.npz")["outputs"][0]["first"] == [4, 3]
    picked = ["--input=a=both.npz", "--input", f"b={h.npy('b.npy', a)}"]
    assert h.report("run", "sub.onnx", *picked)["outputs"][0]["first"] == [0, 0]
    np.savez("one.npz", a)
    assert np.array_equal(taken([2], "one.npz"), a)


def test_an_archive_that_cannot_be_used_says_why():
    x = np.full((50, 3), 7, np.float32)
    np.savez("x.npz", x=x)
    np.savez("others.npz", u=x, v=x)
    np.savez("empty.npz")
    whole = Path("x.npz").read_bytes()
    Path("cut.npz").write_bytes(whole[:-30])
    Path("flipped.npz").write_bytes(whole[:400] + b"\1" + whole[401:])
    with zipfile.ZipFile("model.pt", "w") as archive:
        archive.writestr("data.pkl", "")
    for given, words in [
        ("x=others.npz", 'no array "x", but "u", "v"'),
        ("empty.npz", "no array"),
        ("cut.npz", "damaged"),
        ("flipped.npz", "damaged"),
        ("model.pt", "no .npz"),
    ]:
        h.fails(3, [words], "run", h.negation(), "--input", given)
    flags = whole.rindex(b"PK\1\2") + 8
    Path("locked.npz").write_bytes(whole[:flags] + b"\1" + whole[flags + 1 :])
    h.fails(4, ["password"], "run", h.negation(), "--input=locked.npz")
    with zipfile.ZipFile("x.npz", "w", zipfile.ZIP_LZMA) as archive:
        archive.write(h.npy("x.npy", x))
    h.fails(4, ["deflate"], "run", h.negation(), "--input=x.npz")


def text_model(path, length="L"):
    """Gives each of its inputs back."""
    names = {"input_ids": "ids", "attention_mask": "mask", "token_type_ids": "types"}
    ends = [
        [h.value(name, ["N", length], np.int64) for name in side]
        for side in zip(*names.items(), strict=True)
    ]
    return h.save_model(path, [h.node("Identity", [a], b) for a, b in names.items()], *ends)


def test_texts_become_padded_tokens():
    texts = [tokenizing.TEXTS[1], "Hi"]
    rows = [tokenizing.peer(tokenizing.save_bert("m")).encode(text).ids for text in texts]
    for model, length in (
        (text_model("m/onnx/a.onnx"), len(rows[0])),
        (text_model("m/b.onnx", 99), 99),
    ):
        h.report("run", model, "--text", texts[0], "--text", texts[1], "--output-dir=out")
        ids, mask, types = (np.load(f"out/{name}.npy") for name in ("ids", "mask", "types"))
        assert ids.tolist() == [row + [0] * (length - len(row)) for row in rows]
        assert np.array_equal(mask, ids != 0) and not types.any()


def test_a_text_that_cannot_be_used_says_why():
    tokenizing.save_bert("m")
    h.fails(3, ["input_ids"], "run", h.negation("m/neg.onnx"), "--text=a")
    h.fails(3, ["tokenizer.json"], "run", text_model("a/b/c.onnx"), "--text=a")
    h.fails(3, ["input_ids", "[1,7]"], "run", text_model("m/short.onnx", 4), "--text=a a a a a")
    Path("m/tokenizer_config.json").write_text(json.dumps({"model_max_length": 5}))
    h.fails(5, ["7 tokens", "at most 5"], "run", text_model("m/a.onnx"), "--text=a a a a a")
