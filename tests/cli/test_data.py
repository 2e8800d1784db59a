"""Readers and preprocessors, on files as NumPy and people write them."""

import json
from pathlib import Path

import numpy as np
import pytest
from program import refused, result, run, write


def exported(arguments):
    done = run(f"data {arguments} --out out.npy")
    rows = np.load("out.npy").astype(float)
    Path("out.npy").unlink()
    return rows, done.stdout + done.stderr


def write_pgm(name, pixels):
    write(name, f"P5 {pixels.shape[1]} {pixels.shape[0]} 65535\n".encode() + pixels.astype(">u2").tobytes())


def test_what_a_table_leaves_out_is_said():
    write("t.anything", "Drinks\n# note\n;x;kind\n0;1,5;tea\n\n1;2;tea\n".encode("utf-16"))
    done = run("data --data t.anything --set model.labels=true")
    for phrase in ("title line", "comment line", "empty line", "index column", "labels: column 3"):
        assert phrase in done.stderr and phrase in done.stdout


def test_missing_values_stop_or_are_counted():
    write("t.csv", "1,2\n?,4\n5,NA\n3,\n")
    assert result("data --data t.csv")["rows_with_missing_values"] == 3
    refused("data --data t.csv --set data.missing=error", "t.csv", "row 2, column 1", "missing")
    rows, said = exported("--data t.csv --set data.missing=drop")
    assert rows.tolist() == [[1, 2]] and "dropped 3 of 4" in said
    rows, said = exported("--data t.csv --set data.missing=mean")
    assert rows.tolist() == [[1, 2], [3, 4], [5, 3], [3, 3]] and "replaced 3" in said


@pytest.mark.parametrize(
    "labels", ["class 1\nb\nclass 1\n", "kind\nclass 1\nb\nclass 1\n", ",0\n0,class 1\n1,b\n2,class 1\n", None]
)
def test_labels_in_a_second_file(labels):
    write("t.csv", "1,2\n3,4\n5,6\n")
    np.save("y.npy", ["class 1", "b", "class 1"])
    name = write("y.txt", labels) if labels else "y.npy"
    assert result(f"data --data t.csv --set data.labels={name}")["classes"] == {"b": 1, "class 1": 2}


def test_splits_are_seeded_and_stratified():
    write("t.csv", "".join(f"{row / 2},{'ab'[row >= 80]}\n" for row in range(100)))
    arguments = "--data t.csv --set data.test_fraction=0.25 --set model.labels=true"
    assert result("data " + arguments)["classes"] == {"a": 60, "b": 15}
    first, again, other = (exported(f"{arguments} --seed {seed}")[0].ravel().tolist() for seed in (1, 1, 2))
    assert first == again != sorted(first) and set(first) != set(other)


def test_libsvm_files_take_the_training_width():
    write("wide.txt", "1 1:1 5:1\n2 2:1\n")
    write("narrow.txt", "1 2:1\n")
    run("train --data wide.txt --set data.test=narrow.txt --set train.epochs=1 --out r")
    run("evaluate r/model.safetensors --data narrow.txt --with exact")
    refused("data --data narrow.txt --set data.test=wide.txt", "wide.txt", "data.width set to 5")
    assert result("data --data narrow.txt --set data.test=wide.txt --set data.width=5")["columns"] == 5


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(save):
    images = np.random.default_rng(0).normal(size=(3000, 4, 5))
    save("a.npz", x=images, other=np.asfortranarray(images), y=np.arange(3000) % 2)
    refused("data --data a.npz", "variable", '"x" (3000 x 4 x 5)')
    for name in ("x", "other"):
        rows, said = exported(f"--data a.npz --set data.variable={name} --set data.label=y")
        assert (rows == images.reshape(3000, 20).astype("f4")).all() and "0 (1500), 1 (1500)" in said


def test_patches_are_windows_of_the_chosen_images():
    Path("photos").mkdir()
    pixels = np.arange(6 * 9).reshape(6, 9)
    for index in range(4):
        write_pgm(f"photos/{index}.PGM", pixels + 1000 * index)
    write("photos/notes.txt", "none")
    write("c.info", "data {\n train { type patches  images photos  size 3  rows 2000 }\n}")
    rows, said = exported("c.info")
    assert (rows - rows[:, :1] == pixels[:3, :3].ravel()).all() and "notes.txt" in said
    assert set(rows[:, 0] % 1000) == set(pixels[:4, :7].ravel())
    assert set(exported("c.info --set data.to=0.75")[0][:, 0] // 1000) == {0, 1, 2}
    assert set(exported("c.info --set data.from=0.75")[0][:, 0] // 1000) == {3}


def test_van_hateren_images():
    write("a.iml", np.repeat(np.arange(1024), 1536).astype(">u2").tobytes())
    rows, _ = exported("--data a.iml --set data.size=2 --set data.average=2 --set data.rows=50")
    assert (rows - rows[:, :1] == [0, 0, 2, 2]).all() and (rows % 2 == 0.5).all()


@pytest.fixture
def correlated():
    random = np.random.default_rng(1)
    rows = (random.normal(size=(900, 5)) @ random.normal(size=(5, 5)) * [1, 10, 0.1, 3, 1] + 50).astype("f4")
    np.save("x.npy", rows)
    return rows.astype(float)


def preprocessed(steps):
    return exported(write("c.info", f'data {{ train "x.npy" }}\npreprocess {{\n{steps}\n}}'))


def test_preprocessors_match_their_formulas(correlated):
    centered = correlated - correlated.mean(0)
    variances, axes = np.linalg.eigh(np.cov(correlated.T, bias=True))
    variances, axes = variances[::-1], axes[:, ::-1]
    axes = axes * np.sign(axes[np.abs(axes).argmax(0), range(5)])
    for steps, expected in {
        "log { offset 60 }": np.log(correlated + 60),
        "remove_row_mean { }": correlated - correlated.mean(1, keepdims=True),
        "pca { }": centered @ axes,
        "pca { components 2  whiten true }": (centered @ axes / np.sqrt(variances))[:, :2],
        "zca { }": centered @ axes / np.sqrt(variances) @ axes.T,
        "zca { epsilon 0.5 }": centered @ axes / np.sqrt(variances + 0.5) @ axes.T,
    }.items():
        np.testing.assert_allclose(preprocessed(steps)[0], expected, rtol=1e-6, atol=1e-6, err_msg=steps)


def test_whitening_leaves_a_lost_direction_at_zero():
    np.save("x.npy", 1000 + np.random.default_rng(2).normal(size=(2000, 196)).cumsum(1))
    rows, said = preprocessed("remove_row_mean { }\nzca { }")
    assert "rank 195 of 196" in said
    np.testing.assert_allclose(np.linalg.eigvalsh(np.cov(rows.T, bias=True)), [0] + [1] * 195, atol=1e-5)


@pytest.mark.parametrize("shape", [(80, 4000), (30, 40)])
def test_whitening_with_fewer_rows_than_columns(shape):
    rows = (5 + np.random.default_rng(3).normal(size=shape) * np.geomspace(0.1, 10, shape[1])).astype("f4")
    np.save("x.npy", rows)
    count, rank = shape[0], shape[0] - 1
    left, sizes, axes = np.linalg.svd(rows - rows.mean(0, float), full_matrices=False)
    left, sizes, axes = left[:, :rank], sizes[:rank], axes[:rank]
    signs = np.sign(axes[range(rank), np.abs(axes).argmax(1)])
    found, said = preprocessed("pca { }")
    assert f"rank {rank} of {shape[1]}" in said and not found[:, rank:].any()
    np.testing.assert_allclose(found[:, :rank], left * sizes * signs, rtol=1e-6, atol=1e-6)
    np.testing.assert_allclose(preprocessed("zca { }")[0], left @ axes * np.sqrt(count), atol=1e-6)


@pytest.mark.parametrize("step", ["pca { whiten true }", "zca { }"])
def test_samples_go_back_through_whitening_of_a_low_rank(step):
    np.save("x.npy", rows := np.random.default_rng(4).normal(size=(6, 20)).astype("f4"))
    write("c.info", f"data x.npy  preprocess {{ {step} }}  model {{ visible gaussian }}  train {{ epochs 1 }}")
    run("train c.info --out a")
    run("sample a --count 4 --steps 1 --out outer.npy")
    run("sample a --count 4 --steps 1 --model-space --out inner.npy")
    _, sizes, axes = np.linalg.svd(rows - rows.mean(0, float), full_matrices=False)
    axes = (axes * np.sign(axes[range(6), np.abs(axes).argmax(1)])[:, None])[:5]
    white = np.load("inner.npy")[:, :5] if "pca" in step else np.load("inner.npy") @ axes.T
    np.testing.assert_allclose(np.load("outer.npy"), rows.mean(0) + white * sizes[:5] / np.sqrt(6) @ axes, atol=1e-5)


def test_values_that_float32_merges_get_a_warning():
    random = np.random.default_rng(5)
    rows = np.c_[random.normal(size=60), 1.7e9 + random.permutation(60)]
    np.savetxt("t.csv", rows, "%.17g", ",", header="x,time", comments="")
    np.save("rows.npy", rows)
    np.save("columns.npy", np.asfortranarray(rows).astype("i8"))
    write("t.libsvm", "".join(f"1 1:{x} 2:{time}\n" for x, time in rows))
    write("t.mtx", "%%MatrixMarket matrix array real general\n60 2\n" + "\n".join(map(str, rows.T.ravel())))
    for name in ("t.csv", "rows.npy", "columns.npy", "t.libsvm", "t.mtx"):
        column = '"time"' if name == "t.csv" else 2
        assert f"distinct values of column {column} become one" in run(f"data --data {name}").stderr
    np.savez("labelled.npz", x=rows[:3, :1] * [1, 2], y=[1, 2**24, 2**24 + 1])
    assert "become one" in run("data --data labelled.npz --set data.label=y").stderr
    for shape in [(100_000, 1), (20, 5000)]:
        np.save("plain.npy", random.normal(size=shape))
        assert "warning" not in run("data --data plain.npy").stderr


def test_a_constant_column_under_a_learned_sigma_gets_a_warning():
    write("t.csv", "x,flat\n0.5,3\n1.5,3\n2,3\n")
    train = "train --data t.csv --out a --force --set train.epochs=1"
    assert 'categorical: column "flat"' in run(train).stderr
    assert 'column "flat" is constant' in run(f"{train} --set model.visible=gaussian").stderr
    fixed = f"{train} --set model.visible=gaussian --set model.visible.sigma=1"
    assert "constant" in run(fixed).stderr
    assert "constant" not in run(f"{fixed} --set model.visible.sigma_rate=0").stderr
    assert "constant" not in run(f"{fixed} --set train.freeze=visible.sigma").stderr


def test_labels_that_may_be_one_class_or_two_get_a_warning():
    for labels, count, phrase in [
        (["1.1", "1.10"], 1, "one number"),
        (["Cat", "cat"], 2, "case or spaces"),
        (["class 1", "class1"], 2, "case or spaces"),
    ]:
        write("t.csv", "x,y\n" + "".join(f"0.5,{label}\n" for label in labels))
        done = run("data --data t.csv --set data.label=y --json")
        assert phrase in done.stderr and len(json.loads(done.stdout)["classes"]) == count


def test_an_encoding_holds_for_the_rows_and_their_labels():
    write("t.csv", "вес,рост\n1,2\n3,4\n".encode("koi8-r"))
    write("y.txt", "да\nнет\n".encode("koi8-r"))
    facts = result("data --data t.csv --set data.labels=y.txt --set data.encoding=KOI8-R")
    assert facts["column_names"] == ["вес", "рост"] and list(facts["classes"]) == ["да", "нет"]
    refused("data --data t.csv --set data.encoding=koi9", "data.train.encoding", "koi9")


@pytest.mark.parametrize(
    ("encoding", "word", "line"),
    [
        ("cp1252", "café", 3),
        ("cp1251", "чай", 3),
        ("shift_jis", "お茶", 3),
        ("utf-16le", "чай", 1),
        ("utf-16be", "tea", 1),
    ],
)
def test_no_encoding_is_guessed(encoding, word, line):
    write("t.csv", f"x,kind\n1,milk\n2,{word}".encode(encoding))
    refused("data --data t.csv", "t.csv", f"line {line} ", "data.encoding")
    assert set(result(f"data --data t.csv --set data.label=2 --set data.encoding={encoding}")["classes"]) == {
        "milk",
        word,
    }
    write("x.csv", "1\n2\n3\n")
    write("y.txt", f"milk\nmilk\n{word}\n".encode(encoding))
    refused("data --data x.csv --set data.labels=y.txt", "y.txt", f"line {line} ", "data.encoding")


def test_the_last_letter_comes_out_of_an_encoding_that_waits_for_accents():
    write("t.csv", "1,tra\n2,cà phê".encode("cp1258"))
    assert set(result("data --data t.csv --set data.label=2 --set data.encoding=CP1258")["classes"]) == {
        "tra",
        "cà phê",
    }


@pytest.mark.parametrize("marked", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_comes_before_the_encoding_of_the_other_files(marked):
    write("t.csv", "größe\n1\n2\n".encode(marked))
    assert result("data --data t.csv --set data.encoding=cp1252")["column_names"] == ["größe"]


def test_preprocessors_refuse_what_they_cannot_map():
    write("t.csv", "1,2\n3,0\n")
    refused("data --data t.csv --set preprocess.log.offset=0", "row 2, column 2", "offset")
    refused("data --data t.csv --set preprocess.pca.components=3", "only 2 columns")
