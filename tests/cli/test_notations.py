"""Dates, amounts and codes are read as what they are, and answers are written as their input was."""

import datetime
import re
from pathlib import Path

import numpy as np
import pytest
from pets import NAMES, QUICK, beside, completed, facts, lines_of, pets
from program import read_model, refused, run, write
from surveys import log_p, write_csv

FLAGS = f"{QUICK} --set data.validation_fraction=0 --set verdict=false --set evaluate=free_energy"
NUMBERS = np.random.default_rng(0).gamma(2, 900, 200)


def dated(pattern, unit):
    return lambda number: (datetime.datetime(2021, 3, 1) + datetime.timedelta(**{unit: int(number)})).strftime(pattern)


SPELLINGS = {
    "percent": (lambda number: f"{number / 100 - 10:.1f}%", r"-?\d+\.\d%", 0.01),
    "dollars": (lambda number: f"${number:,.2f}", r"\$\d{1,3}(,\d{3})*\.\d\d", 1),
    "debts": (lambda number: f"{'-' * int(number < 900)}${abs(number - 900):,.0f}", r"-?\$\d{1,3}(,\d{3})*", 1),
    "euros": (lambda number: f"{number:_.2f} €".replace(".", ",").replace("_", "."), r"[\d.]+,\d\d €", 1),
    "grouped": (lambda number: f"{number * 1000:,.0f}", r"\d{1,3}(,\d{3})*", 1000),
    "iso": (dated("%Y-%m-%d", "days"), r"20\d\d-\d\d-\d\d", 1),
    "american": (dated("%-m/%-d/%Y", "days"), r"([1-9]|1[012])/[1-9]\d?/20\d\d", 1),
    "named": (dated("%d %b %Y", "days"), r"\d\d [A-Z][a-z]{2} 20\d\d", 1),
    "stamp": (dated("%Y-%m-%dT%H:%M:%SZ", "seconds"), r"2021-0[23]-\d\dT\d\d:\d\d:\d\dZ", 1),
    "clock": (lambda number: dated("%H:%M", "minutes")(number / 10), r"\d\d:\d\d", 0.1),
}


@pytest.mark.parametrize("kind", SPELLINGS)
def test_a_spelled_number_is_modelled_and_written_back(kind):
    spell, pattern, factor = SPELLINGS[kind]
    cells = [spell(number) for number in NUMBERS]
    run(f"train --data {beside('x', cells)} --out a {FLAGS}")
    run("sample a --count 300 --steps 2 --out s.csv")
    drawn = [line[0] for line in lines_of("s.csv")[1:]]
    filled = completed("a", write_csv("new.csv", [["", *pets(1)[0]], [cells[0], "", "", "", ""]], ["x", *NAMES]))
    assert all(re.fullmatch(pattern, cell) for cell in [*drawn, filled[1][0]]) and filled[2][0] == cells[0]
    assert len(set(drawn) - set(cells)) > 80
    run("score a --data s.csv --out again.csv")
    # Its density is about that of the numbers behind it, in its own unit.
    own = log_p("a", [[cell, "", "", "", ""] for cell in cells], header=["x", *NAMES])
    assert own.mean() == pytest.approx((np.log(NUMBERS / 900**2) - NUMBERS / 900).mean() - np.log(factor), abs=0.12)


def test_a_later_cell_in_another_spelling_is_named():
    run(f"train --data {beside('day', [SPELLINGS['american'][0](number) for number in NUMBERS])} --out a {FLAGS}")
    header = ["day", *NAMES]
    assert len(set(log_p("a", [[day, *pets(1)[0]] for day in ("3/4/2023", "2023-03-04")], header=header))) == 1
    asked = write_csv("new.csv", [["3/4/2023", *pets(1)[0]], ["2/30/2023", *pets(1)[0]]], header)
    refused(f"score a --data {asked} --out s.csv", "row 2", '"day"', '"2/30/2023"')


def test_dates_that_can_be_read_in_two_ways_are_not_guessed():
    days = [f"{1 + row % 3:02}/{1 + row % 5:02}/2024" for row in range(100)]
    assert "2024-12-31" in run(f"data --data {beside('day', days)}").stderr
    assert facts("x.csv")["categories"]["day"] == 15


def test_telephone_numbers_are_no_amounts():
    phones = [
        f"{number // 10**6} {number // 1000 % 1000:03} {number % 1000:03}" for number in range(10**8, 10**9, 9000017)
    ]
    assert facts(beside("reach", phones))["column_names"] == NAMES


def test_codes_keep_their_zeros():
    codes = np.random.default_rng(0).choice(["001001", "001003", "103003", "NA"], (100, 3))
    run(f"train --data {write_csv('x.csv', codes.tolist(), ['a', 'b', 'c'])} --out a {FLAGS}")
    run("sample a --count 50 --steps 2 --out s.csv")
    for lines in (completed("a", "x.csv"), lines_of("s.csv")):
        assert set(np.ravel(lines[1:])) == {"001001", "001003", "103003"}


@pytest.mark.parametrize(("separator", "mark", "end"), [(";", ",", "\r\n"), ("\t", ".", "\n"), ("|", ".", "\n")])
def test_complete_writes_the_dialect_of_its_input(separator, mark, end):
    run(f"train --data {write_csv('x.csv', pets(), NAMES)} --out a {FLAGS}")
    rows = [NAMES, ["cat", "black", "4.50", ""], ["", "brown", "19.25", "55.0"]]
    plain = completed("a", write_csv("plain.csv", rows, None))

    def spelled(lines):
        return "".join(separator.join(line).replace(".", mark) + end for line in lines).encode()

    run(f"complete a --data {write('new.txt', spelled(rows))} --out filled.txt")
    assert Path("filled.txt").read_bytes() == spelled(plain)


def test_complete_writes_an_alignment_as_fasta():
    sequences = ["".join(letters) for letters in np.random.default_rng(0).choice(list("ACGT"), (30, 6))]
    write("x.fasta", "".join(f">s{number}\n{letters}\n" for number, letters in enumerate(sequences)))
    run(f"train --data x.fasta --out a {FLAGS}")
    write("new.fasta", ">one\nAC?TA-\n>two\nGGGTAA\n")
    run("complete a --data new.fasta --out filled.fasta")
    assert re.fullmatch(r">one\nAC[-ACGT]TA-\n>two\nGGGTAA\n", Path("filled.fasta").read_text())
    run("complete a --data new.fasta --as samples --count 2 --out drawn.fasta")
    assert Path("drawn.fasta").read_text().split()[::2] == [">one_1", ">one_2", ">two_1", ">two_2"]
    run(f"train --data {write_csv('x.csv', pets(), NAMES)} --out b {FLAGS}")
    refused("complete b --data x.csv --out no.fasta", "alignment")


def test_samples_have_gaps_where_the_rows_had_them_if_asked():
    random = np.random.default_rng(0)
    rows = [[kind, coat if random.random() < 0.8 else "", kg, cm] for kind, coat, kg, cm in pets(600)]
    rows = [[*row[:2], *(row[2:] if row[0] == "dog" else ["", ""])] for row in rows]
    run(f"train --data {write_csv('x.csv', rows, NAMES)} --out a {FLAGS}")
    run("sample a --count 2000 --steps 2 --out whole.csv")
    run("sample a --count 2000 --steps 2 --gaps --out s.csv")
    whole, drawn = (np.array(lines_of(name)[1:]) for name in ("whole.csv", "s.csv"))
    assert (whole != "").all() and ((drawn == whole) | (drawn == "")).all()
    assert ((drawn[:, 2:] == "") == (drawn[:, :1] == "cat")).mean() > 0.995
    assert (drawn[:, 1] == "").mean() == pytest.approx(np.mean([row[1] == "" for row in rows]), abs=0.03)


def test_a_list_of_ratings_is_pivoted():
    random = np.random.default_rng(0)
    wide = np.where(random.random((80, 12)) < 0.5, random.integers(1, 6, (80, 12)), 0)
    lines = [[f"u{user}", 100 + item, wide[user, item]] for user, item in zip(*wide.nonzero(), strict=True)]
    write_csv("x.csv", [*lines, ["u0", 999, 3]], ["user", "item", "rating"])
    pivot = '--set "data.pivot=user, item, rating"'
    assert "left out 1 of 13" in run(f"data --data x.csv {pivot} --out wide.npy").stderr
    assert np.array_equal(np.nan_to_num(np.load("wide.npy")), wide)
    run(f"train --data x.csv --out a {pivot} {FLAGS}")
    assert "u1" not in str(read_model("a/model.safetensors")[1])
    header, row = completed("a", write_csv("new.csv", [[7, 103, 5], [7, 555, 1]], None), '--set "data.pivot=1 2 3"')
    assert header[1:] == [str(100 + item) for item in range(12)] and (row[0], row[4]) == ("7", "5")
    assert set(row[1:]) <= set("12345")
    twice = write_csv("twice.csv", [*lines, lines[3]], ["user", "item", "rating"])
    refused(f"data --data {twice} {pivot}", f"row {len(lines) + 1}", "second value", '"u0"')
    refused("data --data x.csv --set data.pivot=user", "pivot", "three columns")


def test_a_list_as_people_type_it_is_pivoted_or_its_fault_is_named():
    pivot = '--set "data.pivot=user, item, rating"'
    lines = "USER,Item,rating,note\nann,tea,4,late\nann,jam,2.5,\nbob,tea,1,\nbob,rye,5,\n"
    assert facts(write("x.csv", lines), pivot)["column_names"] == ["jam", "rye", "tea"]
    assert '"Tea"' in run(f"data --data {write('x.csv', lines.replace('bob,tea', 'bob,Tea'))} {pivot}").stderr
    refused(f"data --data {write('x.csv', lines.replace('4,late', '#DIV/0!,'))} {pivot}", '"rating"', "#DIV/0!")
    words = "user,item,rating\nann,tea,good\nann,jam,bad\nbob,tea,bad\nbob,jam,good\ncy,tea,good\n"
    assert facts(write("x.csv", words), pivot)["categories"]["tea"] == 2


def test_dates_without_any_words_are_exported_as_dates():
    lines = [[f"2024-03-{day + 10}", str(day * day % 7)] for day in range(12)]
    run(f"data --data {write_csv('x.csv', lines, ['day', 'n'])} --out y.csv")
    assert lines_of("y.csv") == [["day", "n"], *lines]


def test_prices_with_three_decimals_are_no_thousands_and_a_later_one_may_have_groups():
    run(f"train --data {beside('x', [f'${number / 1000 + 3:.3f}' for number in NUMBERS])} --out a {FLAGS}")
    rows = [[cell, *pets(1)[0]] for cell in ("", "$3.50", "$1,200.00", "$1200.00")]
    assert 3 < float(completed("a", write_csv("new.csv", rows, ["x", *NAMES]), "--as mean")[1][0][1:]) < 8
    run("score a --data new.csv --out scores.csv")
    _, _, usual, grouped, plain = lines_of("scores.csv")
    assert grouped == plain and float(usual[1]) > float(plain[1])


def test_a_point_that_training_has_not_explained_is_refused():
    run(f"train --data {beside('x', [f'{number // 20:.0f} €' for number in NUMBERS])} --out a {FLAGS}")
    refused(
        f"score a --data {write_csv('new.csv', [['1.250 €', *pets(1)[0]]], ['x', *NAMES])} --out s.csv", "thousands"
    )


def test_years_of_two_digits_stay_together():
    births = [datetime.date(1950, 1, 1) + datetime.timedelta(days=70 * day) for day in range(200)]
    run(f"train --data {beside('x', [birth.strftime('%d/%m/%y') for birth in births])} --out a {FLAGS}")
    rows = [[cell, *pets(1)[0]] for cell in ("", "01/05/60", "1960-05-01")]
    assert 60 < int(completed("a", write_csv("new.csv", rows, ["x", *NAMES]), "--as mean")[1][0][-2:]) < 80
    run("score a --data new.csv --out scores.csv")
    assert lines_of("scores.csv")[2] == lines_of("scores.csv")[3]


def test_a_fill_value_that_swamps_its_column_is_named():
    cells = [f"{number:.1f}" for number in NUMBERS[:-3]] + ["1e20"] * 3
    refused(f"train --data {beside('x', cells)} --out a {FLAGS}", '"x"', "1e+20", "data.missing_values")
    run(f"train --data x.csv --out a {FLAGS} --set data.missing_values=1e20")


@pytest.mark.parametrize("sign", [1, -1])
def test_samples_keep_the_sign_of_their_column(sign):
    random = np.random.default_rng(0)
    tiny = 10 ** -np.where(random.random(200) < 0.25, random.uniform(13, 30, 200), random.exponential(1, 200))
    cells = tiny if sign > 0 else -abs(random.normal(2.3, 1, 200)).round(2) - 0.01
    run(f"train --data {beside('x', [f'{cell:.4g}' for cell in cells])} --out a {FLAGS}")
    run("sample a --count 2000 --steps 2 --out s.csv")
    assert all(sign * float(line[0]) > 0 for line in lines_of("s.csv")[1:])


def test_a_column_with_a_few_values_is_left_out_and_none_is_stored():
    done = run(f"train --data {beside('x', ['18250.75', '977.5'] + [''] * 198)} --out a {FLAGS}")
    assert "under 5 values" in done.stderr and b"18250" not in Path("a/model.safetensors").read_bytes()


def test_a_first_row_with_a_word_for_its_numbers_is_no_header():
    rows = [["dog", "brown", "unknown"], *(row[:3] for row in pets())]
    refused(f"data --data {write_csv('x.csv', rows, NAMES[:3])}", '"kg"', "unknown")
    assert facts("x.csv", "--set data.missing_values=unknown")["column_names"] == NAMES[:3]


def test_a_ceiling_that_many_rows_lie_on_is_kept():
    grades = np.minimum(np.random.default_rng(0).normal(3.2, 0.4, 600), 4).round(2)
    run(f"train --data {beside('x', grades.tolist())} --out a {FLAGS} --set model.columns.gaussian=x")
    run("sample a --count 2000 --steps 2 --out s.csv")
    assert max(float(line[0]) for line in lines_of("s.csv")[1:]) == 4


def test_a_byte_order_mark_comes_back():
    run(f"train --data {write_csv('x.csv', pets(), NAMES)} --out a {FLAGS}")
    for mark in ("", "\ufeff"):
        run(f"complete a --data {write('new.csv', mark + ','.join(NAMES) + chr(10) + 'cat,,4,25')} --out o.csv --force")
        assert Path("o.csv").read_text().startswith(mark + "kind,")
