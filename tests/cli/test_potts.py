"""bm over categories, and by the pseudo-likelihood, against planted couplings and sums over all rows."""

from math import comb, log
from pathlib import Path

import numpy as np
import pytest
from program import all_states, read_model, refused, result, run, write, write_archive

SITES, LETTERS = 5, "ACGU"
ALL = np.array(list(np.ndindex(*[4] * SITES)))


def one_hot(rows, states=4):
    return np.eye(states)[rows].reshape(len(rows), -1)


def normalised(log_weights):
    return log_weights - np.logaddexp.reduce(log_weights)


def write_family(name, rows):
    write(name, "".join(f">s{number}\n{''.join(LETTERS[k] for k in row)}\n" for number, row in enumerate(rows)))


@pytest.fixture
def family():
    """family.fasta, in which sites 1 and 4 pair, and 2 and 3 less so. It gives the rows and their true mean log p."""
    truth = normalised(2.0 * (ALL[:, 0] + ALL[:, 3] == 3) + 1.2 * (ALL[:, 1] == ALL[:, 2]) + 0.4 * ALL[:, 4])
    picks = np.random.default_rng(0).choice(len(ALL), 3000, p=np.exp(truth))
    write_family("family.fasta", ALL[picks])
    return picks, truth[picks].mean()


def config(train=""):
    return write(
        "run.info",
        'data { train "family.fasta"  alphabet ACGU }  model bm { hidden 0  visible categorical }\n'
        f"train {{ epochs 40  optimizer.rate 0.3  {train} }}",
    )


def stored(folder="run"):
    tensors = read_model(f"{folder}/model.safetensors")[0]
    return tensors["layers.0.fields"].astype(float), tensors["layers.0.couplings"].astype(float)


def log_probabilities(states, folder="run"):
    fields, upper = stored(folder)
    return normalised(states @ fields + ((states @ upper) * states).sum(1))


def table(path):
    return np.genfromtxt(path, delimiter=",", names=True, dtype=None, encoding="utf-8")


@pytest.mark.parametrize("estimator", ["likelihood", "pseudo_likelihood"])
def test_it_learns_a_family_and_answers_by_its_energy(family, estimator):
    picks, truth = family
    summary = result(f"train {config(f'estimator {estimator}')} --out run")
    own = log_probabilities(one_hot(ALL))
    assert summary["train"]["exact"]["value"] == pytest.approx(own[picks].mean(), abs=1e-5)
    assert own[picks].mean() == pytest.approx(truth, abs=0.03)
    assert summary["verdict"]["warnings"] == []

    run("couplings run --data family.fasta --out pairs.csv")
    assert [(pair["i"], pair["j"]) for pair in table("pairs.csv")[:2]] == [(1, 4), (2, 3)]
    run("sample run --count 4000 --steps 40 --out samples.npy")
    drawn, states = one_hot(np.load("samples.npy").astype(int)), one_hot(ALL)
    assert np.abs(drawn.T @ drawn / 4000 - states.T @ (states * np.exp(own)[:, None])).max() < 0.03

    cube = own.reshape([4] * SITES)
    write("one.fasta", ">whole\nACCUG\n>gaps\n?C?UG\n")
    run("score run --data one.fasta --out scores.csv")
    expected = [cube[0, 1, 1, 3, 2], np.logaddexp.reduce(cube[:, 1, :, 3, 2].ravel())]
    assert table("scores.csv")["log_p"] == pytest.approx(expected, abs=1e-4)
    run("mutations run --data one.fasta --set data.only=1 --out changes.csv")
    assert table("changes.csv")["change"][:4] == pytest.approx(cube[:, 1, 1, 3, 2] - expected[0], abs=1e-4)
    run("complete run --data one.fasta --out filled.fasta")
    assert Path("filled.fasta").read_text().split()[-1] == "ACCUG"


def test_a_step_is_the_gradient_of_the_weighted_pseudo_likelihood(family):
    rows = ALL[family[0]]
    weights = np.random.default_rng(1).random(len(rows)) + 0.1
    np.savetxt("weights.txt", weights)
    config("estimator pseudo_likelihood  schedule constant  batch 3000")
    for epochs in (3, 4):
        run(f"train run.info --set data.train.weights=weights.txt --set train.epochs={epochs} --out {epochs}")
    before, after = (read_model(f"{epochs}/model.safetensors")[0] for epochs in (3, 4))
    states = one_hot(rows)

    def value(bias, couplings):
        inputs = bias + (states - before["layers.0.offsets"]) @ (couplings + couplings.T)
        sums = np.logaddexp.reduce(inputs.reshape(len(rows), SITES, 4), axis=2).sum(1)
        return np.average((inputs * states).sum(1) - sums, weights=weights)

    start = {name: before[f"layers.0.{name}"].astype(float) for name in ["bias", "couplings"]}
    for name, index in [("bias", (0, 2)), ("couplings", (0, 15)), ("couplings", (5, 9)), ("couplings", (7, 16))]:
        nudge = np.zeros(start[name].shape)
        nudge[index] = 1e-4
        up, down = (value(**start | {name: start[name] + sign * nudge}) for sign in (1, -1))
        assert after[f"layers.0.{name}"][index] - start[name][index] == pytest.approx(
            0.3 * (up - down) / 2e-4, abs=1e-6
        )


def test_a_long_chain_is_annealed_to_the_sum_by_its_transfer_matrices():
    """Couplings between other sites than neighbours are slight, so they are taken out of the file."""
    sites = 16
    random = np.random.default_rng(0)
    rows = np.cumsum(np.where(random.random((1000, sites)) < 0.6, 0, random.integers(4, size=(1000, sites))), 1) % 4
    write_family("family.fasta", rows)
    config("estimator pseudo_likelihood")
    run("train run.info --set train.epochs=10 --set verdict=false --out run")
    tensors, notes = read_model("run/model.safetensors")
    site = np.arange(4 * sites) // 4
    upper = tensors["layers.0.couplings"] * (site[None] == site[:, None] + 1)
    write_archive("chain.safetensors", tensors | {"layers.0.couplings": upper}, notes)
    fields = tensors["layers.0.bias"][0] - (upper + upper.T) @ tensors["layers.0.offsets"][0]
    forward = fields[:4].astype(float)
    for first in range(4, 4 * sites, 4):
        step = upper[first - 4 : first, first : first + 4] + fields[first : first + 4]
        forward = np.logaddexp.reduce(forward[:, None] + step, axis=0)
    states = one_hot(rows)
    truth = (states @ fields + ((states @ upper) * states).sum(1)).mean() - np.logaddexp.reduce(forward)
    found = result("evaluate chain.safetensors --data family.fasta --with bound")["bound"]
    assert abs(found["value"] - truth) < 4 * found["stderr"] < 0.25


def test_a_table_of_words_and_bits_sums_to_one():
    random = np.random.default_rng(0)
    kinds = random.integers(3, size=800)
    lines = [
        f"{['cat', 'dog', 'owl'][k]},{int(random.random() < 0.1 + 0.4 * k)},{'nesw'[(k + random.integers(2)) % 4]}"
        for k in kinds
    ]
    write("pets.csv", "\n".join(["kind,wild,side", *lines]))
    write(
        "all.csv",
        "\n".join(["kind,wild,side", *(f"{k},{w},{s}" for k in ["cat", "dog", "owl"] for w in "01" for s in "nesw")]),
    )
    verdict = result("train --data pets.csv --set model=bm --out run")["verdict"]
    assert verdict["value"] > verdict["independent"] + 0.6 and verdict["warnings"] == []
    run("score run --data all.csv --out scores.csv")
    assert np.exp(table("scores.csv")["log_p"]).sum() == pytest.approx(1, abs=1e-4)
    refused("train --data pets.csv --set model=bm --set model.hidden=2 --out other", "model.hidden", "rbm")


@pytest.mark.parametrize("estimator", ["likelihood", "pseudo_likelihood"])
def test_it_finds_the_signed_couplings_and_the_fields_of_spins(estimator):
    random = np.random.default_rng(0)
    fields, upper = random.normal(0, 0.3, 6), np.triu(random.normal(0, 0.3, (6, 6)), 1)
    spins = 2 * all_states(6) - 1
    shares = np.exp(normalised(spins @ fields + ((spins @ upper) * spins).sum(1)))
    np.savetxt("spins.txt", spins[random.choice(64, 20000, p=shares)], "%d")
    run(f"train --data spins.txt --set model=bm --set train.estimator={estimator} --out run")
    run("couplings run --data spins.txt --out pairs.csv")
    pairs = table("pairs.csv")
    assert pairs["value"] == pytest.approx(upper[pairs["i"] - 1, pairs["j"] - 1], abs=0.05)
    assert stored()[0] == pytest.approx(fields, abs=0.05)


@pytest.mark.parametrize("estimator", ["likelihood", "pseudo_likelihood"])
def test_it_resumes_to_the_same_bytes(family, estimator):
    config(f"estimator {estimator}  schedule constant  optimizer.momentum 0.5")
    run("train run.info --out whole --set train.epochs=4 --threads 1")
    run("train run.info --out parts --set train.epochs=2")
    run("train run.info --out parts --set train.epochs=4 --resume")
    assert Path("whole/model.safetensors").read_bytes() == Path("parts/model.safetensors").read_bytes()


@pytest.mark.parametrize(("states", "coupling"), [(4, 0.25), (2, 0.2)])
def test_far_modes_have_their_true_weights(states, coupling):
    """Any two of 40 columns attract each other to the state 1. In 35% of the rows most have it, and else few."""
    counts = np.arange(41)
    ways = np.array([log(comb(40, count) * (states - 1) ** (40 - count)) for count in range(41)])
    fields = np.linspace(-8, 0, 8001)[:, None]
    tilted = ways + fields * counts + coupling * counts * (counts - 1) / 2
    shares = np.exp(tilted - np.logaddexp.reduce(tilted, axis=1, keepdims=True))
    best = np.abs(shares[:, 21:].sum(1) - 0.35).argmin()
    random = np.random.default_rng(0)
    ones = random.choice(counts, 300, p=shares[best])
    others = random.choice([0, *range(2, states)], (300, 40))
    np.save("rows.npy", random.permuted(np.where(np.arange(40) < ones[:, None], 1, others), axis=1))
    visible = "categorical" if states > 2 else "bernoulli"
    write(
        "run.info",
        f'data.train "rows.npy"  model bm {{ visible {visible} }}  train.epochs 0  evaluate {{ }}  verdict false',
    )
    run("train run.info --out start")
    tensors, notes = read_model("start/model.safetensors")
    is_one = np.arange(40 * states) % states == 1 if states > 2 else np.ones(40, bool)
    upper = np.triu(coupling * np.outer(is_one, is_one), 1)
    bias = fields[best] * is_one + tensors["layers.0.offsets"] @ (upper + upper.T)
    planted = {"layers.0.couplings": upper.astype("f4"), "layers.0.bias": bias.astype("f4")}
    write_archive("planted.safetensors", tensors | planted, notes)

    found = result("evaluate planted.safetensors --data rows.npy --with bound")["bound"]
    truth = (np.log(shares[best]) - ways)[ones].mean()
    assert abs(found["value"] - truth) < 4 * found["stderr"] < 0.4
    run("sample planted.safetensors --count 1000 --steps 10 --out samples.npy")
    assert np.mean((np.load("samples.npy") == 1).sum(1) > 20) == pytest.approx(0.35, abs=0.07)
