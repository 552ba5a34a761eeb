"""Data as people save it, and data that is wrong."""

import itertools
import os
from pathlib import Path

import harness as h
import numpy as np

from .common import blobs, classifier, files, refused, train, weights

X, Y = np.round(blobs(20)[0].astype(float), 3), blobs(20)[1]
NAMES = ["ash", "beech, copper", "cedar"]


def table(delimiter=",", heading=None, end="\n", label=str, index=False):
    lines = [[*map(str, row), label(y)] for row, y in zip(X, Y, strict=True)]
    lines = [[str(number)] * index + line for number, line in enumerate(lines)]
    return end.join(delimiter.join(line) for line in [heading] * bool(heading) + lines) + end


def test_every_way_of_saving_a_table_gives_the_same_loss():
    classifier()
    loss = train(*files(X, Y), "--epochs", 1)["loss"]
    heading = ["a", "b", "c", "d", "kind"]
    for text, column in [
        (table(), "last"),
        (table().rstrip(), "5"),
        (table(heading=heading, end="\r\n") + "\r\n,,,,\r\n", "kind"),
        (table(end="\r"), "last"),
        (table("\t", heading), "kind"),
        (table(", ", heading), "kind"),
        ("# made by a script\n" + table(" "), "last"),
        ("sep=;\n" + table(";", heading).replace(".", ","), "kind"),
        (table("|", heading), "Kind"),
        ("Trees, by kind\nMeasured in May,,,,\n\n" + table(heading=heading), "kind"),
        ("Trees;;;;\n" + table(";", heading).replace(".", ",").replace("-", "\u2212"), "kind"),
        (table("\t", heading).replace(".", ","), "kind"),
        (table("   "), "last"),
        (table(heading=["", *heading], index=True), "kind"),
        (table(heading=["0", "1", "2", "3", "kind"]), "kind"),
        (table(heading=[*"01234"]), "last"),
        (table(heading=heading, end=",\n"), "last"),
        (table(heading=heading, label=lambda y: f'"{NAMES[y]}"'), "kind"),
        (table(label=lambda y: f'"{NAMES[y]}"'), "last"),
    ]:
        for encoding in ("utf-8", "utf-8-sig", "utf-16") if "\t" in text else ("utf-8",):
            Path("data.csv").write_bytes(text.encode(encoding))
            result = train("--data", "data.csv", "--label-column", column, "--epochs", 1)
            assert np.isclose(result["loss"], loss, rtol=1e-6), text
            assert result.get("classes") == (NAMES if "ash" in text else None)


def test_thousands_may_be_set_apart():
    classifier()
    rows = np.array([[2360.41, -1234567.5, 1202, 0.25], [1, 2, 3, 4]])
    flags = "--epochs", 1, "--loss", "cross-entropy"
    train(*files(rows, np.array([0, 1])), *flags)
    wanted = weights()
    for delimiter, first in [
        (",", '"2,360.41","-1,234,567.5","1,202",0.25'),
        (";", "2.360,41;-1.234.567,5;1.202;0,25"),
        (";", "2\u202f360,41;\u22121\u00a0234\u00a0567,5;1 202;2,5E-1"),
        ("\t", "2'360.41\t-1\u2019234\u2019567.5\t1'202\t.25"),
    ]:
        Path("data.csv").write_text(f"{first}{delimiter}0\n{delimiter.join('12341')}\n")
        train("--data", "data.csv", "--label-column", "last", *flags)
        assert all(np.array_equal(wanted[name], got) for name, got in weights().items()), first


def test_a_class_that_is_typed_in_two_ways_is_joined_or_warned_of():
    classifier()
    names = ["caf\u00e9", "cafe\u0301", "Tea", "tea."]
    Path("data.csv").write_text("".join(f"1,2,3,4,{name}\n" for name in names))
    done = h.motley(
        "train",
        "model.onnx",
        "--output=out.onnx",
        "--data=data.csv",
        "--label-column=last",
        "--json",
    )
    assert h.parse_strictly(done.stdout)["classes"] == ["Tea", "caf\u00e9", "tea."]
    h.assert_has(done.stderr, '"Tea" and "tea." count as two classes')


def test_labels_may_have_a_file_of_their_own_with_or_without_a_heading():
    classifier()
    loss = train(*files(X, Y), "--epochs", 1)["loss"]
    for heading in ("0\n", "label\n", ""):
        np.savetxt("x.csv", X, delimiter=",", header="0,1,2,3" * (heading == "0\n"), comments="")
        for label in (str, lambda y: NAMES[y].replace(",", "")):
            Path("y.csv").write_text(heading + "".join(f"{label(y)}\n" for y in Y))
            assert np.isclose(
                train("--data", "x.csv", "--labels", "y.csv", "--epochs", 1)["loss"], loss
            )
    piped = train(
        "--data", "/dev/stdin", "--labels", "y.npy", "--epochs", 1, input=Path("x.csv").read_text()
    )
    assert np.isclose(piped["loss"], loss)
    assert np.isclose(
        train(*files(np.asfortranarray(X.astype(">f8")), Y.astype("u1")), "--epochs", 1)["loss"],
        loss,
    )


def test_what_could_be_read_in_two_ways_is_refused():
    classifier()
    np.savetxt("x.csv", X, delimiter=",")
    for label in (str, lambda y: NAMES[y].replace(",", "")):
        Path("y.csv").write_text("".join(f"{label(y)}\n" for y in [0, *Y]))
        refused(3, ["20 rows", "y.csv has 21"], "--data", "x.csv", "--labels", "y.csv")
    Path("data.csv").write_text(table(heading=[*"01234"]))
    refused(3, ["heading of another"], "--data", "data.csv", "--label-column", 4)
    Path("data.csv").write_text("7,0,7,7,1\n")
    refused(3, ['is "0"'], "--data", "data.csv", "--label-column", 0)
    Path("data.csv").write_text(table(heading=[*"abcde"]))
    Path("other.csv").write_text(table(heading=[*"bacde"]))
    flags = ["--data", "data.csv", "--label-column", "e", "--validation-data", "other.csv"]
    refused(3, ["other.csv has other headings"], *flags)


def test_a_bad_table_is_refused_with_its_line():
    classifier()
    for text, parts in [
        ("1,2,3,4,0\n1,2,3,0\n", ["line 2 has 4 columns"]),
        ("1,2,3,4,0\r\n\r\n1,,3,4,0\r\n", ["line 3, column 2 is empty"]),
        ("1,2,3,4,0\n1,2,NaN,4,0\n", ["line 2, column 3", "NaN"]),
        ("1,2,?,4,0\n1,2,3,4,0\n", ["line 1, column 3", '"?"']),
        ('1,2,3,4,0\n1,"2,3,4,0\n', ["quotation mark"]),
        ("1,2,3,4,0\n1,2,3,4,1\n1,2,3,4,l\n", ['the label "l" of row 3']),
        ("1,2,3,4,a\n1,2,3,4,b\n1,2,3,4,c\n1,2,3,4,d\n", ["4 classes", "tells 3 apart"]),
        ("1,2,3,0\n", ["shape [1,3]", "takes [N,4]"]),
        ("1,5;2;3;4;0\n1.25;2;3;4;0\n", ['line 1 has a decimal comma, but line 2 has "1.25"']),
        ("1;2;3;4;0\n1.202;2;3;4;0\n", ['line 2: "1.202" may have decimals or thousands']),
        ('1,2,3,4,0\n"1,202",2,3,4,0\n', ['line 2: "1,202" may have decimals or thousands']),
        ('a,b,c,d,"two\nlines"\n1,2,3,4,0\r1,2,?,4,0\r', ["line 4, column 3"]),
        ("?,2,3\n1,2,3,4,0\n1,2,3,4,0\n", ["line 1"]),
        ("a,b,c,d,e\n", ["no rows"]),
        ("", ["no rows"]),
        ("PK\x03\x04\x00", ["neither a .npy file nor CSV"]),
    ]:
        Path("data.csv").write_bytes(text.encode())
        refused(3, ["data.csv", *parts], "--data", "data.csv", "--label-column", "last")
    Path("data.csv").write_text(table())
    refused(3, ['"kind"'], "--data", "data.csv", "--label-column", "kind")


def test_bad_tensors_are_refused_with_their_row():
    classifier()
    spoiled = X.copy()
    spoiled[7, 2] = np.inf
    refused(3, ["x.npy: row 8 holds inf"], *files(spoiled, Y))
    refused(3, ["y.npy: row", "label 3", "0 to 2"], *files(X, Y + 1))
    refused(3, ["y.npy: row 1 holds", "int64"], *files(X, Y + 0.5))
    refused(3, ["20 rows", "y.npy has 19"], *files(X, Y[1:]))
    refused(3, ["y.npy has shape [20,2]"], *files(X, X[:, :2]))
    refused(3, ["x.npy", "no rows"], *files(X[:0], Y[:0]))
    refused(3, ["missing.npy"], "--data", "missing.npy", "--labels", "y.npy")
    refused(2, ["a file of labels"], *files()[:2])
    refused(2, ['"epochs" takes'], *files(), "--epochs", 0)


def test_an_image_with_its_channels_elsewhere_is_not_reshaped():
    nodes = [h.node("Conv", ["x", "w"], "c"), h.node("Flatten", ["c"], "y")]
    filters = {"w": np.ones((3, 2, 4, 4), np.float32)}
    h.save_model(
        "model.onnx", nodes, [h.value("x", ["N", 2, 4, 4])], [h.value("y", ["N", 3])], filters
    )
    refused(3, ["[20,4,4,2]", "[N,2,4,4]"], *files(np.zeros((20, 4, 4, 2)), Y))
    assert np.isclose(train(*files(np.zeros((20, 32), np.uint8), Y))["loss"], np.log(3))


def test_a_place_that_cannot_be_written_or_is_read_is_refused_at_the_start():
    classifier()
    os.mkfifo("pipe")
    for one, other in itertools.combinations(("--output", "--plot", "--checkpoint"), 2):
        refused(2, ["the same file"], *files(), one, "a", other, "./a")
    for flag in ("--output", "--plot", "--checkpoint"):
        refused(2, ["pipe is no plain file"], *files(), flag, "pipe")
        refused(2, ["cannot write none/a"], *files(), flag, "none/a")
        for name in ("model.onnx", "y.npy"):
            refused(2, [f"{name} is read"], *files(), flag, name)
