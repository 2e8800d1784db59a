"""No row of a table is lost or made up, and `complete` gives each back as it was."""

import csv
import io
from pathlib import Path

import numpy as np
import pytest
from pets import FIT, NAMES, QUICK, beside, completed, facts, lines_of, pets
from program import read_model, refused, run, write
from surveys import log_p, write_csv

HEADER = ",".join(NAMES) + "\n"
BODY = "".join(",".join(row) + "\n" for row in pets(60))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pets")
    run(f"train --data {write_csv(folder / 'pets.csv', pets(), NAMES)} --out {folder / 'a'} {FIT}")
    return folder / "a"


@pytest.mark.parametrize("first", ["dog,,,", "dog,brown,,", "dog,brown", "dog", "wolf,grey,,", ",,,"])
def test_nothing_below_a_header_is_a_title(model, first):
    write("new.csv", f"Pets of 2024\n\n{HEADER}{first}\ncat,,,\n,,20,55\n")
    header, *rows = completed(model, "new.csv")
    assert header == NAMES and [row[0] for row in rows] == [first.split(",")[0], "cat", "dog"]
    run(f"score {model} --data new.csv --out s.csv")
    assert len(lines_of("s.csv")) == 4


@pytest.mark.parametrize("first", ["dog,,,", "dog,tabby,,", "wolf,grey,7,", "wolf,grey,,\nfox,red,,"])
def test_training_keeps_first_rows_that_lack_their_numbers(first):
    found = facts(write("x.csv", f"{HEADER}{first}\n{BODY}"))
    assert (found["column_names"], found["rows"]) == (NAMES, 61 + first.count("\n"))


@pytest.mark.parametrize("first", ["% off,,,,", '//,,,,"two\n# lines"', ",,,,+49 30 1234"])
def test_a_column_that_the_model_lacks_hides_no_row(model, first):
    assert len(completed(model, write("new.csv", f"kind,coat,kg,cm,memo\n{first}\ncat,white,4,25,007\n"))) == 3


def test_without_a_header_each_row_is_answered(model):
    assert [row[0] for row in completed(model, write("new.csv", "wolf,,,\n,,20,55\n"))] == ["kind", "wolf", "dog"]


@pytest.mark.parametrize("top", ["job,town\npoet,Lima", "job,town\ncook,", "cook,town\ncook,Oslo"])
def test_the_header_of_words_alone_is_their_first_line(top):
    found = facts(write("x.csv", top + "\n" + "cook,Oslo\nsmith,Rome\n" * 20))
    assert (found["column_names"], found["rows"]) == (top.split()[0].split(","), 41)


def test_units_belong_to_the_header_and_a_short_training_row_is_named(model):
    write("x.csv", f"{HEADER},,kg,cm\n{BODY}")
    assert facts("x.csv")["rows"] == len(completed(model, "x.csv")) - 1 == 60
    write("x.csv", f"{HEADER}cat,white\n{BODY}")
    refused("data --data x.csv", "row 2", "has 2 fields")


@pytest.mark.parametrize("tags", [["#woof", "meow"], ["#f00", "#0f0"], ["%a", "//b", "# c", "d"], ['#x "y",\nz', "u"]])
def test_a_line_with_the_shape_of_a_row_is_one(tags):
    cells = [tags[row % len(tags)] for row in range(240)]
    write(
        "x.csv", "# made by, of, for, and with us\n" + Path(beside("tag", cells)).read_text() + "# the end, at last\n"
    )
    found = facts("x.csv")
    assert (found["rows"], found["categories"]["tag"]) == (240, len(tags))
    run(f"train --data x.csv --out a {QUICK}")
    assert [row[0] for row in completed("a", "x.csv")] == ["tag", *cells]


def test_a_header_may_begin_with_a_hash_and_a_row_may_be_commented_out(model):
    assert completed(model, write("new.csv", f"#{HEADER}{BODY}")) == [["#kind", *NAMES[1:]], *pets(60)]
    found = facts(beside("#", range(1, 61)))
    assert (found["column_names"], found["rows"]) == (NAMES, 60)
    assert facts(beside("ref", [f"{'#' * (row % 3 == 0)}{1000 + row}" for row in range(60)]))["rows"] == 60
    assert facts(write("y.csv", "a,b\n1,2\n#3,4\n# 5,6\n7,8\n"))["rows"] == 2


@pytest.mark.parametrize("label", ["Total", "Σ", "", "Mean"])
def test_a_row_of_totals_is_no_row_but_keeps_its_line(model, label):
    numbers = np.array(pets(60))[:, 2:].astype(float)
    last = [label, "", *(f"{value:.1f}" for value in (numbers.mean(0) if label == "Mean" else numbers.sum(0)))]
    write_csv("x.csv", [*pets(60), last], NAMES)
    assert facts("x.csv")["rows"] == 60 and facts("x.csv")["maximum"] < 100
    assert completed(model, "x.csv") == [NAMES, *pets(60), last]
    run(f"score {model} --data x.csv --out s.csv")
    assert lines_of("s.csv")[61:] == [["", ""]]


@pytest.mark.parametrize("order", [1, -1])
def test_sums_in_any_language_take_their_means_along(order):
    numbers = np.array(pets(60))[:, 2:].astype(float)
    ends = [["Somme", "", *numbers.sum(0)], ["Moyenne", "", *numbers.mean(0)]][::order]
    assert facts(write_csv("x.csv", pets(60) + ends, NAMES))["rows"] == 60
    assert facts(write_csv("x.csv", [["Tous", "", *numbers.sum(0)], *pets(60)], NAMES))["rows"] == 60


def test_subtotals_and_totals_below_an_id_are_left_out():
    rows = []
    for kind in ("cat", "dog"):
        own = [row for row in pets(60) if row[0] == kind]
        rows += [*own, [f"{kind} Total", "", *np.array(own)[:, 2:].astype(float).sum(0)]]
    rows.append(["Grand Total", "", *np.array(pets(60))[:, 2:].astype(float).sum(0)])
    assert facts(write_csv("x.csv", rows, NAMES))["rows"] == 60
    write("y.csv", Path(beside("id", range(60))).read_text() + "Total,,,640.5,2222\n")
    assert (facts("y.csv")["rows"], facts("y.csv")["column_names"]) == (60, NAMES)


def test_rows_that_only_resemble_totals_stay():
    assert facts(write_csv("x.csv", [*pets(60), ["dog", "brown", 900, 55]], NAMES))["rows"] == 61
    assert facts(write("y.csv", "grade,n\n" + "poor,1\naverage,2\ngood,3\n" * 5))["rows"] == 15
    assert facts(write("z.csv", "a,b,c\n" + "1,0,2\n" * 5 + "5,1,0\n"))["rows"] == 6


@pytest.mark.parametrize("words", [["total", "partial", "none"], ["total knee", "hip"], ["1", "2", "3", "all"]])
def test_a_category_that_sounds_like_a_total_loses_no_row(words):
    random = np.random.default_rng(0)
    rows = [
        [str(random.choice(words)), f"{random.normal(37, 0.4):.1f}", str(random.integers(1, 4))] for _ in range(400)
    ]
    names = ["surgery", "celsius", "days"]
    assert (
        facts(write_csv("x.csv", [*rows, ["Sum", *np.array(rows)[:, 1:].astype(float).sum(0)]], names))["rows"] == 400
    )
    run(f"train --data {write_csv('x.csv', rows, names)} --out a {QUICK}")
    asked = [[words[1], 37, 2], [words[1], 37.1, 2], [max(words), 37, 2]]
    assert np.isfinite(log_p("a", asked, header=names)).sum() == 3


def test_a_word_that_repeats_among_many_numbers_is_named_unless_it_is_a_total():
    ages = [20 + row % 50 if row % 5 else "all" for row in range(100)]
    refused(f"data --data {beside('age', ages)}", '"all"', '"age"')
    said = run(f"data --data {beside('age', ['Subtotal' if age == 'all' else age for age in ages])}").stderr
    assert said.count("totals or means") == 1 and "20 lines in all" in said


def test_na_among_abbreviations_is_a_word_with_a_warning():
    beside("region", ["EU", "NA", "APAC"] * 20, first=False)
    assert "data.train.missing_values" in run(f"train --data x.csv --out a {QUICK}").stderr
    assert (facts("x.csv")["categories"]["region"], facts("x.csv")["rows_with_missing_values"]) == (3, 0)
    assert completed("a", write("new.csv", "kind,coat,kg,cm,region\ncat,white,NA,25,NA\n"))[1][4] == "NA"
    for marks, gaps in [("NA", 20), ("?", 0)]:
        assert facts("x.csv", f"--set data.missing_values={marks}")["rows_with_missing_values"] == gaps
        assert "warning" not in run(f"data --data x.csv --set data.missing_values={marks}").stderr
    for words in (["north", "NA", "south"], ["M", "NA", "F"], ["YES", "NA", "NO"]):
        assert facts(beside("other", words * 20), "--set data.missing_values=-9")["rows_with_missing_values"] == 20


def test_missing_values_are_named_once_and_remembered():
    dosages = np.random.default_rng(0).choice([0, 1, 2, 9, -999], (50, 4))
    np.savetxt("x.txt", dosages, "%d")
    np.save("x.npy", dosages)
    write("a.info", 'data { missing_values "9 -999"  missing keep }  model { visible categorical }')
    for file in ("x.txt", "x.npy"):
        run(f"train a.info --data {file} --out a --force {QUICK}")
        filled = np.array(completed("a", file, delimiter=" " if file == "x.txt" else ",")[1:], int)
        assert set(filled.flat) == {0, 1, 2} and (filled == dosages)[(dosages >= 0) & (dosages < 9)].all()
    write("y.csv", "a,b\n.,no idea\n1.5,x\nNA,x\n2,x\n")
    assert facts("y.csv", "--set 'data.missing_values=., no idea'")["rows_with_missing_values"] == 2


def test_a_header_like_a_formula_is_read_back():
    write_csv("x.csv", pets(60), ["+kind", "=coat", "-kg", "@cm"])
    run(f"train --data x.csv --out a {QUICK}")
    run("sample a --count 5 --steps 2 --out s.csv")
    assert completed("a", "s.csv") == lines_of("s.csv") and lines_of("s.csv")[0][0] == "'+kind"


def exported(style, rows):
    def lines(cells, separator=",", end="\n"):
        return "".join(separator.join(row) + end for row in cells)

    def as_r(row):
        return [f'"{cell}"' if cell.isalpha() else cell or "NA" for cell in row]

    return {
        "pandas": lines([["", *NAMES]] + [[str(place), *row] for place, row in enumerate(rows)]),
        "polars": lines([["index", *NAMES]] + [[str(place), *row] for place, row in enumerate(rows)]),
        "write.csv": lines([['""', *as_r(NAMES)]] + [[f'"{n}"', *as_r(row)] for n, row in enumerate(rows, 1)]),
        "write.table": lines([as_r(NAMES)] + [[f'"{n}"', *as_r(row)] for n, row in enumerate(rows, 1)], " "),
        "readr": lines([NAMES] + [[cell or "NA" for cell in row] for row in rows]),
        "excel": "\ufeffPets;;;\r\n;;;\r\n" + lines([NAMES, *rows], ";", "\r\n").replace(".", ",") + ";;;\r\n",
        "sheets": lines([[*row, ""] for row in [NAMES, *rows]], "\t"),
    }[style]


@pytest.mark.parametrize("style", ["pandas", "polars", "write.csv", "write.table", "readr", "excel", "sheets"])
def test_exports_give_the_model_and_the_answers_of_a_plain_file(style):
    rows = pets(60)
    for place in range(0, 60, 7):
        rows[place][place % 4] = ""
    rows[0][1:] = ["brown", "", ""]
    run(f"train --data {write_csv('plain.csv', rows, NAMES)} --out a {QUICK}")
    run(f"train --data {write('x.csv', exported(style, rows))} --out b {QUICK}")
    plain, other = (read_model(f"{name}/model.safetensors")[0] for name in "ab")
    assert all(np.array_equal(plain[name], other[name]) for name in plain)
    lines = completed("a", "x.csv", delimiter={"write.table": " ", "excel": ";", "sheets": "\t"}.get(style, ","))
    assert [[cell.replace(",", ".") for cell in row[-4:]] for row in lines[:61]] == completed("b", "plain.csv")


def test_a_later_file_may_spell_its_names_in_another_case(model):
    assert log_p(model, pets(3), header=[name.upper() for name in NAMES]) == pytest.approx(
        log_p(model, pets(3), header=NAMES)
    )


TEXTS = ["+49 30 1234", "=1+1", "-dash", "@home", "  indented ", "NA", "007", "1e5", "a,b", 'say "hi"', "one\ntwo"]
TEXTS += ["#tag", "% off", "x;12345", "a|b", "tab\there", "'quoted", "Ünï 😀", "12 34 56", "two\n\n# lines", "null", ""]
TEXTS += ["windows\r\nline", "mac\rline"]
WORDS = ["red", "#blue", "+pos", "dark green", "a,b", 'the "x"', "1st", "é", "//", "-"]


@pytest.mark.parametrize("seed", range(40))
def test_complete_gives_every_row_in_order_and_every_given_cell_as_it_was(seed):
    random = np.random.default_rng(seed)
    kinds = random.permutation(["words", *random.choice(["words", "real", "whole", "memo"], random.integers(1, 6))])
    names = [f"{random.choice(['', '', '+', 'my '])}{kind}{col}" for col, kind in enumerate(kinds)]
    lists = [list(map(str, random.choice(WORDS, 3, replace=False))) for _ in kinds]

    def cell(col, is_later):
        if kinds[col] == "words":
            return str(random.choice(lists[col] + ["new", f" {lists[col][0]} "] * is_later))
        if kinds[col] == "memo":
            return str(random.choice(TEXTS))
        forms = ["{:.0f}", "{:03.0f}"] if kinds[col] == "whole" else ["{:.2f}", "{:+.9f}", "{:.3e}", " {:.1f}"]
        return str(random.choice(forms)).format(random.normal(20, 5))

    def save(name, rows):
        lines = []
        for row in [names, *rows]:
            # The writer quotes only those line breaks that its own line end has.
            csv.writer(stream := io.StringIO(), **dialect).writerow(row)
            lines.append(stream.getvalue().removesuffix("\r\n") + line_end)
        return write(name, "".join(lines))

    line_end = str(random.choice(["\n", "\r\n"]))
    dialect = {
        "delimiter": str(random.choice(list(",,;\t"))),
        "quoting": int(random.choice([csv.QUOTE_MINIMAL, csv.QUOTE_MINIMAL, csv.QUOTE_ALL])),
    }
    columns = range(len(kinds))
    memos = " ".join(str(col + 1) for col in columns if kinds[col] == "memo")
    save("x.csv", [[cell(col, False) for col in columns] for _ in range(40)])
    run(f"train --data x.csv --out a {QUICK} --set verdict=false --set 'data.ignore={memos}'")
    share = random.choice([0.2, 0.7])
    rows = [["" if random.random() < share else cell(col, True) for col in columns] for _ in range(random.integers(30))]
    rows.insert(random.integers(len(rows) + 1), [cell(col, True) for col in columns])
    header, *lines = completed("a", save("new.csv", rows), delimiter=dialect["delimiter"])
    assert header == names and len(lines) == len(rows)
    for row, line in zip(rows, lines, strict=True):
        for kind, given, written in zip(kinds, row, line, strict=True):
            assert written == given if given or kind == "memo" or not any(row) else written


@pytest.mark.parametrize("header", [HEADER, ""])
def test_a_line_of_commas_has_no_score(model, header):
    write("new.csv", f"{header},,,\ncat,white,4,25\n,,,\n?,,,\ndog,brown,20,55\n,,,\n")
    run(f"score {model} --data new.csv --out s.csv")
    assert [any(line) for line in lines_of("s.csv")[1:]] == [False, True, False, True, True, False]
    assert [all(line) for line in completed(model, "new.csv")[1:]] == [False, True, False, True, True, False]


def test_subtotals_in_any_language_show_by_their_sums():
    def total(name, rows):
        return [name, "", *(round(sum(float(row[col]) for row in rows), 1) for col in (2, 3))]

    cats, dogs = ([row for row in pets(60) if row[0] == kind] for kind in ("cat", "dog"))
    rows = [*cats, total("cat Ergebnis", cats), *dogs, total("dog Ergebnis", dogs), total("Gesamt", cats + dogs)]
    assert facts(write_csv("x.csv", rows, NAMES))["rows"] == 60
    counts = [[1], [1], [2], [1], [1], [6], *([place % 4] for place in range(30))]
    assert facts(write_csv("y.csv", counts, ["visits"]))["rows"] == 36
