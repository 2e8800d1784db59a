"""A frame's types survive, and the command reads workbooks and Parquet files."""

import datetime
import json
import subprocess
import sys
from pathlib import Path

import harmonium
import numpy as np
import pandas as pd
import polars as pl
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::harmonium.HarmoniumWarning")
QUICK = {"hidden": 2, "epochs": 2, "config": {"data.validation_fraction": 0, "verdict": False}}


@pytest.fixture
def stays():
    random = np.random.default_rng(0)
    days = pd.Series(pd.Timestamp("2021-01-01") + pd.to_timedelta(random.integers(0, 700, 200), "D"))
    seconds = pd.to_timedelta(random.integers(0, 10**6, 200), "s")
    return pd.DataFrame(
        {
            "arrive": days,
            "booked": (pd.Timestamp("2020-05-01", tz="Europe/Paris") + seconds),
            "born": (days - pd.Timedelta(days=9000)).dt.date,
            "stay": pd.to_timedelta(random.integers(1, 9, 200), "D"),
            "guests": pd.array(random.integers(1, 5, 200), "Int8"),
            "age": random.normal(45, 9, 200).astype(int),
            "price": random.gamma(2, 60, 200).round(2),
            "tip": [f"{share:.1f}%" for share in random.uniform(0, 20, 200)],
            "room": random.choice(["007", "012", "101"], 200),
        }
    )


def test_samples_and_fills_have_the_types_of_the_frame(stays):
    model = harmonium.RBM(**QUICK).fit(stays)
    model.save("m.safetensors")
    holes = stays.mask(np.random.default_rng(1).random(stays.shape) < 0.2).astype({"age": "Int64"})
    filled = model.complete(holes)
    assert filled.dtypes.equals(holes.dtypes) and filled.mask(holes.isna()).equals(holes.mask(holes.isna()))
    samples, reloaded = model.sample(200), harmonium.load("m.safetensors").sample(200)
    assert samples.dtypes.equals(stays.dtypes) and reloaded.dtypes[:7].equals(stays.dtypes[:7])
    for rows in (filled, samples, reloaded):
        assert rows.notna().all().all() and {type(day) for day in rows.born} == {datetime.date}
        assert rows.arrive.equals(rows.arrive.dt.normalize()) and rows.price.equals(rows.price.round(2))
        assert abs(rows.arrive.mean() - stays.arrive.mean()) < pd.Timedelta(days=70)
        assert abs(rows.booked.mean() - stays.booked.mean()) < pd.Timedelta(days=1)
        assert set(rows.stay) <= set(stays.stay) and set(rows.room) == set(stays.room)
        assert rows.tip.str.fullmatch(r"\d+\.\d%").all()
    assert np.isfinite(model.score_samples(samples)).all()


def test_dates_of_polars_stay_dates(stays):
    frame = pl.from_pandas(stays[["arrive", "booked", "born", "guests"]])
    model = harmonium.RBM(**QUICK).fit(frame)
    holes = frame.with_columns(pl.when(pl.col("guests") > 1).then(pl.col("arrive", "booked", "born")).name.keep())
    filled = model.complete(holes)
    assert filled.schema == frame.schema and not any(filled.null_count().row(0))
    assert model.sample(5).schema == frame.schema


def test_samples_can_have_gaps(stays):
    rows = stays[["guests", "price", "arrive"]].mask(stays.guests == 1).assign(guests=stays.guests)
    samples = harmonium.RBM(**QUICK).fit(rows).sample(300, gaps=True)
    assert samples.dtypes.equals(rows.dtypes) and (samples.arrive.isna() == (samples.guests == 1)).mean() > 0.98


def test_the_command_reads_workbooks_and_parquet(stays, command):
    rows = stays.drop(columns=["booked", "stay"]).mask(stays.guests == 1).assign(guests=stays.guests)
    rows.to_csv("x.csv", index=False)
    rows.to_parquet("x.parquet")
    with pd.ExcelWriter("x.xlsx") as book:
        pd.DataFrame({"note": ["see the next sheet"]}).to_excel(book, sheet_name="read me", index=False)
        rows.to_excel(book, sheet_name="stays", index=False, startrow=2)
    command("data --data x.csv --out wanted.npy")
    for arguments in ("x.parquet", "x.xlsx --set data.sheet=2", "x.xlsx --set data.sheet=stays"):
        facts = json.loads(command(f"data --data {arguments} --out got.npy --force --json"))
        assert facts["column_names"] == list(rows)
        np.testing.assert_equal(np.load("got.npy"), np.load("wanted.npy"))
    Path("cut.parquet").write_bytes(Path("x.parquet").read_bytes()[:500])
    for file, phrase in (("x.xlsx", "'read me', 'stays'; set data.sheet"), ("cut.parquet", "copy it again")):
        done = subprocess.run(
            [Path(sys.executable).with_name("harmonium"), "data", "--data", file], capture_output=True, text=True
        )
        assert done.returncode == 2 and f"{file}: " in done.stderr and phrase in done.stderr
