"""Every command gives the known truth of a model that it cannot enumerate."""

from pathlib import Path

import numpy as np
import pytest
from planted import Planted, clustered
from program import all_states, log_joint, random_tensors, read_model, refused, result, run, write, write_model

AS_IT_IS = 'data.train "rows.npy"  model.from "m.safetensors"  train.epochs 0  evaluate { likelihood { } }'


def scores(model, flags=""):
    run(f"score {model} --data rows.npy --out scores.npy --force {flags}")
    return np.load("scores.npy")[:, 1]


def samples(model, count, flags=""):
    run(f"sample {model} --count {count} --steps 20 --out samples.npy --force {flags}")
    return np.load("samples.npy")


def plant(seed, **shape):
    planted = Planted(seed, **shape)
    write_model("m.safetensors", planted.tensors)
    rows = planted.sample(1500)
    np.save("rows.npy", rows)
    return planted, rows


@pytest.mark.parametrize("seed", [1, 2])
def test_all_commands_agree_on_a_planted_model(seed):
    planted, rows = plant(seed)
    summary = result(f"train {write('c.info', AS_IT_IS)} --out run")
    verdict, measure = summary["verdict"], summary["train"]["likelihood"]
    assert (verdict["method"], verdict["warnings"]) == ("annealing", [])
    assert verdict["log_z"] == pytest.approx(planted.log_z, abs=0.2) and verdict["log_z_stderr"] < 0.1
    assert (measure["log_z"], measure["method"], measure["settled"]) == (verdict["log_z"], "annealing", True)
    assert scores("run") == pytest.approx(planted.log_p(rows) + planted.log_z - verdict["log_z"], abs=2e-3)
    assert result("evaluate run --data rows.npy --with likelihood")["likelihood"]["log_z"] == verdict["log_z"]
    assert planted.shares_of(samples("run", 2000)) == pytest.approx(planted.shares, abs=0.05)
    for name, tensor in planted.tensors.items():
        assert np.array_equal(read_model("run/model.safetensors")[0][f"layers.0.{name}"], tensor)


def test_a_file_without_log_z_gets_it_when_asked_even_with_no_rows():
    planted, rows = plant(3, on=(0.5, 0.05))
    assert planted.shares_of(samples("m.safetensors", 2000)) == pytest.approx(planted.shares, abs=0.05)
    np.save("rows.npy", rows[:3])
    assert scores("m.safetensors") == pytest.approx(planted.log_p(rows[:3]), abs=0.2)


def test_a_stored_log_z_does_not_outlive_its_parameters():
    planted, rows = plant(1, blocks=4)
    run(f"train {write('c.info', AS_IT_IS)} --out run")
    stored = Path("run/model.safetensors").read_bytes()
    biases = planted.tensors["hidden.bias"].astype("<f4")
    write("edited.safetensors", stored.replace(biases.tobytes(), (biases + 1).tobytes()))
    write_model("m.safetensors", planted.tensors | {"hidden.bias": biases + 1})
    assert scores("edited.safetensors") == pytest.approx(scores("m.safetensors"), abs=0.2)
    assert abs(scores("edited.safetensors").mean() - planted.log_p(rows).mean()) > 1


def test_a_cap_on_the_work_gives_a_bracket_that_shows_it():
    planted, rows = plant(1, spread=2)
    summary = result(f"train {write('c.info', AS_IT_IS)} --out run --set inference.max_work=1e6")
    verdict = summary["verdict"]
    assert "uncertain" in [warning["code"] for warning in verdict["warnings"]]
    assert summary["train"]["likelihood"]["settled"] is False
    assert verdict["low"] <= planted.log_p(rows).mean() <= verdict["high"]
    assert "has not settled" in run("score run --data rows.npy --out scores.npy").stderr
    refused("score run --data rows.npy --out s.csv --set inference=enumeration", "enumeration", "auto")


@pytest.mark.parametrize(
    "unit", ["bernoulli", "spin", "gaussian", "drelu", "rectified", "truncated_exponential", "poisson", "categorical"]
)
def test_annealing_agrees_with_enumeration_for_every_unit_type(unit):
    np.save("rows.npy", clustered(unit, np.random.default_rng(0)))
    write("c.info", f'data.train "rows.npy"  model {{ visible {unit}  hidden.units 6 }}  train.epochs 200')
    exact = result("train c.info --out run")["verdict"]
    found = result("evaluate run --data rows.npy --with likelihood --set inference=annealing")["likelihood"]
    assert (exact["method"], found["method"], found["settled"]) == ("exact", "annealing", True)
    assert found["log_z"] == pytest.approx(exact["log_z"], abs=0.2)
    truth, drawn = samples("run", 2000), samples("run", 2000, "--set inference=annealing")
    assert abs(drawn.mean(0) - truth.mean(0)).max() < 0.2 * truth.std(0).max()


def test_ais_and_raise_start_in_every_cluster():
    planted, rows = plant(1)
    steps = "--set evaluate.ais.steps=1000 --set evaluate.raise.steps=1000"
    found = result(f"evaluate m.safetensors --data rows.npy --with ais --with raise {steps}")
    for name in ("ais", "raise"):
        assert found[name]["log_z"] == pytest.approx(planted.log_z, abs=0.2) and not found[name].get("warnings")


def test_many_stages_on_few_chains_bring_no_bias():
    """The mixtures are normalised on the very chains that they weigh, and these bases overlap."""
    tensors = random_tensors(12, 8, 0.6)
    write_model("m.safetensors", tensors)
    np.save("rows.npy", samples("m.safetensors", 500))
    log_z = np.logaddexp.reduce(log_joint(tensors, all_states(12)), axis=None)
    found = result("evaluate m.safetensors --data rows.npy --with ais --set evaluate.ais.steps=10000")["ais"]
    assert found["log_z"] == pytest.approx(log_z, abs=0.02)


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_chains_whose_weights_are_all_equal_settle(seed):
    """Each base is then the model itself, and only rounding is left of the weights' variance."""
    tensors = {"weights": np.zeros((5, 3)), "visible.bias": np.zeros(5), "hidden.bias": np.zeros(3)}
    write_model("m.safetensors", tensors)
    np.save("rows.npy", all_states(5))
    found = result(f"evaluate m.safetensors --data rows.npy --with likelihood --set inference=annealing --seed {seed}")
    assert found["likelihood"]["settled"] and found["likelihood"]["log_z"] == pytest.approx(8 * np.log(2), abs=0.02)


@pytest.mark.parametrize("temperature", [0.5, 2])
def test_a_temperature_divides_the_energy(temperature):
    tensors = random_tensors(4, 3, 1)
    write_model("m.safetensors", tensors)
    states = all_states(4)
    weights = np.exp(log_joint(tensors, states) / temperature).sum(1)
    drawn = samples("m.safetensors", 8000, f"--temperature {temperature}")
    assert (drawn[:, None] == states).all(2).mean(0) == pytest.approx(weights / weights.sum(), abs=0.02)

    # With a hidden unit h, x is normal around b + w h, and h has the log-odds c + ((b + w)² - b²) / 2σ².
    one = {"weights": [[2]], "visible.bias": [-1], "visible.sigma": [0.5], "hidden.bias": [0.7]}
    write_model("g.safetensors", {name: np.array(value) for name, value in one.items()})
    on = 1 / (1 + np.exp(-0.7 / temperature))
    drawn = samples("g.safetensors", 8000, f"--temperature {temperature}")
    assert (drawn.mean(), drawn.var()) == pytest.approx((2 * on - 1, 4 * on * (1 - on) + temperature / 4), abs=0.05)


def test_the_right_shares_of_garbled_patterns_do_not_pass():
    """One hidden unit switches between two patterns. The garbled model has a sixth of the second one wrong."""
    random = np.random.default_rng(0)
    patterns = random.random((2, 120)) < 0.5
    np.save("rows.npy", patterns[np.arange(2000) % 2] ^ (random.random((2000, 120)) < 0.05))
    for wrong, codes in [(0, []), (20, ["modes"])]:
        own = patterns.copy()
        own[1, :wrong] ^= True
        odds = np.log(0.95 / 0.05) * (2 * own - 1)
        tensors = {"weights": (odds[1] - odds[0])[:, None], "visible.bias": odds[0]}
        write_model("m.safetensors", tensors | {"hidden.bias": np.logaddexp(0, odds).sum(1) @ [[1], [-1]]})
        warnings = result(f"train {write('c.info', AS_IT_IS)} --out run --force")["verdict"]["warnings"]
        assert [warning["code"] for warning in warnings] == codes
    assert "unlike them" in warnings[0]["text"]


def far_rows():
    random = np.random.default_rng(0)
    patterns = random.random((3, 120)) < 0.5
    np.save("rows.npy", patterns[random.choice(3, 2000, p=[0.5, 0.3, 0.2])] ^ (random.random((2000, 120)) < 0.05))

    def shares_in(rows):
        return np.bincount((rows[:, None] != patterns).sum(2).argmin(1), minlength=3) / len(rows)

    return shares_in, shares_in(np.load("rows.npy"))


def test_a_bare_config_keeps_every_cluster_and_a_named_sampler_is_left_as_it_is():
    shares_in, wanted = far_rows()
    write("c.info", 'data.train "rows.npy"')
    balanced = result("train c.info --out balanced")
    plain = result("train c.info --out plain --set train.sampler=pcd")
    assert "balance" not in plain and abs(shares_in(samples("plain", 2000)) - wanted).max() > 0.15
    assert shares_in(samples("balanced", 2000)) == pytest.approx(wanted, abs=0.05)
    assert balanced["verdict"]["warnings"] == [] and balanced["verdict"]["value"] > plain["verdict"]["value"]
    before, after = (read_model(f"{name}/model.safetensors")[0] for name in ("plain", "balanced"))
    assert np.array_equal(before["layers.0.weights"], after["layers.0.weights"])


def test_a_balanced_run_goes_on_to_the_same_bytes():
    far_rows()
    write("c.info", 'data.train "rows.npy"  train.schedule constant')
    assert result("train c.info --out whole --set train.epochs=60 --threads 1")["balance"]["modes"]["kept"] == 1
    run("train c.info --out broken --set train.epochs=30")
    run("train c.info --out broken --set train.epochs=60 --resume --threads 2")
    assert Path("whole/model.safetensors").read_bytes() == Path("broken/model.safetensors").read_bytes()


def test_a_correction_by_which_held_out_rows_lose_is_taken_back():
    far_rows()
    write("c.info", 'data.train "rows.npy"  train.sampler pcd')
    run("train c.info --out plain")
    np.save("own.npy", samples("plain", 500))
    summary = result("train c.info --out run --set train.balance=true --set data.validation=own.npy")
    assert summary["balance"]["modes"]["kept"] == 0 and summary["balance"]["modes"]["gain"] < 0
    before, after = (read_model(f"{name}/model.safetensors")[0] for name in ("plain", "run"))
    assert np.array_equal(before["layers.0.visible.bias"], after["layers.0.visible.bias"])


def test_a_period_in_the_order_of_the_rows_does_not_tilt_the_shares():
    random = np.random.default_rng(0)
    patterns = random.random((2, 30)) < 0.5
    np.save("rows.npy", patterns[np.arange(4000) % 2] ^ (random.random((4000, 30)) < 0.15))
    config = write("c.info", 'data.train "rows.npy"  model.hidden.units 16')
    assert result(f"train {config} --out run")["verdict"]["warnings"] == []
    assert (samples("run", 2000)[:, None] != patterns).sum(2).argmin(1).mean() == pytest.approx(0.5, abs=0.06)


def test_a_run_of_release_0_2_is_not_balanced_when_it_resumes():
    far_rows()
    write("c.info", 'data.train "rows.npy"  train.epochs 60')
    assert "balance" in result("train c.info --out new")
    assert "balance" not in result("train c.info --out old --set data.rules=0.2")
    assert "balance" not in result("train c.info --out old --resume")


def test_a_later_command_takes_another_precision():
    planted, rows = plant(3, on=(0.5, 0.05))
    run(f"train {write('c.info', AS_IT_IS)} --out run")
    np.save("rows.npy", rows[:1])
    assert scores("run", "--set inference.precision=0.05") == pytest.approx(planted.log_p(rows[:1]), abs=0.1)


def plant_narrow_mode(share):
    """Coins, and 30 hidden bits that couple to none of them, beside one that sets nearly all. Gives log Z."""
    width, idle, weight = 100, 30, 5.0
    tensors = random_tensors(width, idle + 1, scale=0)
    tensors["weights"][:, 0] = weight
    tensors["hidden.bias"][0] = np.log(share / (1 - share)) - width * np.log((1 + np.exp(weight)) / 2)
    write_model("m.safetensors", tensors)
    random = np.random.default_rng(0)
    chances = np.where(random.permutation(2000) < 8, 1 / (1 + np.exp(-weight)), 0.5)
    np.save("rows.npy", random.random((2000, width)) < chances[:, None])
    return (width + idle) * np.log(2) - np.log(1 - share)


def test_a_narrow_mode_is_weighed_named_and_balanced():
    log_z = plant_narrow_mode(0.6)
    verdict = result(f"train {write('c.info', AS_IT_IS)} --out a")["verdict"]
    assert verdict["log_z"] == pytest.approx(log_z, abs=0.2)
    assert any(warning["text"].startswith("a narrow mode has 0.") for warning in verdict["warnings"])
    run("train c.info --out b --set train.epochs=1 --set train.optimizer.rate=1e-6")
    assert (samples("b", 2000).mean(1) > 0.9).mean() < 0.02
