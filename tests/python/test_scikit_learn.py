"""The estimators by scikit-learn's own checks and tests, and in its tools."""

import pickle
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
import sklearn.neural_network
from harmonium import RBM, BernoulliRBM, HarmoniumWarning, RBMClassifier
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

pytestmark = pytest.mark.filterwarnings("ignore::harmonium.HarmoniumWarning")
QUICK = {"hidden": 4, "epochs": 100, "validation_fraction": 0, "config": {"verdict": False}}


@parametrize_with_checks([RBM(**QUICK), RBMClassifier(**QUICK)])
def test_conventions(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")
    check(estimator)


def test_its_own_tests_of_bernoulli_rbm_pass_with_ours_in_its_place():
    Path("swap.py").write_text(
        "import harmonium, sklearn.neural_network\nsklearn.neural_network.BernoulliRBM = harmonium.BernoulliRBM\n"
        "def pytest_runtest_call(item):\n    assert item.module.BernoulliRBM is harmonium.BernoulliRBM\n"
    )
    # test_fit_gibbs pins NumPy's random stream, and test_score_samples how little ten updates learn.
    kept = "not test_fit_gibbs and not test_score_samples"
    arguments = "-B -m pytest -q -p swap -p no:cacheprovider --pyargs sklearn.neural_network.tests.test_rbm -k"
    done = subprocess.run([sys.executable, *arguments.split(), kept], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_bernoulli_rbm_scores_wide_sparse_and_huge_rows_as_theirs_does():
    rows = np.vstack([np.zeros(1000), np.ones(1000)])
    ours = BernoulliRBM(10, batch_size=2, random_state=1).fit(rows)
    theirs = sklearn.neural_network.BernoulliRBM(10, random_state=1)
    for name in ("components_", "intercept_visible_", "intercept_hidden_"):
        setattr(theirs, name, getattr(ours, name))
    for given in (rows, sparse.lil_array(rows), np.arange(1000.0)[None] * 100):
        scores = ours.score_samples(given)
        assert np.isfinite(scores).all() and scores == pytest.approx(theirs.score_samples(given))


def test_bernoulli_rbm_is_as_good_as_theirs_by_the_exact_likelihood():
    rows = (load_digits().data > 7).astype(float)
    scores = []
    for kind in (BernoulliRBM, sklearn.neural_network.BernoulliRBM):
        rbm = kind(12, learning_rate=0.02, n_iter=10, random_state=0).fit(rows)
        hidden = (np.arange(2**12)[:, None] >> np.arange(12)) & 1
        weights = np.logaddexp(0, hidden @ rbm.components_ + rbm.intercept_visible_).sum(1)
        log_z = np.logaddexp.reduce(weights + hidden @ rbm.intercept_hidden_)
        inputs = rows @ rbm.components_.T + rbm.intercept_hidden_
        scores.append((rows @ rbm.intercept_visible_ + np.logaddexp(0, inputs).sum(1)).mean() - log_z)
        if kind is BernoulliRBM:
            assert rbm.to_rbm().score(rows) == pytest.approx(scores[0], abs=1e-3)
    assert scores[0] > scores[1] - 0.3


def test_bernoulli_rbm_goes_on_from_attributes_that_the_user_has_set():
    """With saturated units nothing is random, so the update is scikit-learn's to the digit."""
    models = []
    for kind in (BernoulliRBM, sklearn.neural_network.BernoulliRBM):
        rbm = kind(2, batch_size=2)
        rbm.n_features_in_ = 3
        rbm.components_ = np.array([[80.0, 0, 0], [0, 80, 0]])
        rbm.intercept_visible_, rbm.intercept_hidden_ = np.full(3, -40.0), np.full(2, -40.0)
        rbm.h_samples_ = np.array([[1.0, 0], [1, 1]])
        rbm.partial_fit([[0, 1, 1], [0.5, 0, 1]])
        models.append(rbm)
    for name in ("components_", "intercept_visible_", "intercept_hidden_", "h_samples_"):
        np.testing.assert_allclose(*(getattr(rbm, name) for rbm in models), atol=1e-5)


def accuracy_from(features, classes):
    return LogisticRegression().fit(features[:700], classes[:700]).score(features[700:], classes[700:])


@pytest.mark.parametrize("streams", [False, True])
def test_bernoulli_rbm_finds_the_topics_of_wide_sparse_rows(streams):
    random = np.random.default_rng(0)
    topics = random.integers(0, 5, 1000)
    words = np.c_[200 * topics[:, None] + random.integers(0, 200, (1000, 20)), random.integers(0, 20_000, (1000, 20))]
    rows = sparse.csr_array((np.ones(words.size), (np.arange(1000).repeat(40), words.ravel())), (1000, 20_000)).sign()
    rbm = BernoulliRBM(32, random_state=0)
    for first in np.arange(0, 5000, 10) % 1000 if streams else ():
        rbm.partial_fit(rows[first : first + 10])
    assert accuracy_from((rbm if streams else rbm.fit(rows)).transform(rows), topics) > 0.9


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_bernoulli_rbm_learns_from_values_far_above_1_and_says_what_it_did(form):
    random = np.random.default_rng(0)
    kinds = random.integers(0, 4, 1000)
    shares = np.clip((random.random((4, 20)) < 0.5)[kinds] + random.normal(0, 0.2, (1000, 20)), 0, 1)
    shares = (shares - shares.min(0)) / np.ptp(shares, axis=0)
    rows = form(50 + 30 * shares)
    with pytest.warns(HarmoniumWarning, match="from 50 to 80.*MinMaxScaler"):
        rbm = BernoulliRBM(8, random_state=0).fit(rows)
    assert accuracy_from(rbm.transform(rows), kinds) > 0.95
    with warnings.catch_warnings(action="error"):
        scaled = BernoulliRBM(8, random_state=0, n_iter=1).fit(shares).partial_fit(shares)
    rbm.set_params(n_iter=1).fit(rows).partial_fit(rows)
    np.testing.assert_allclose(rbm.transform(rows), scaled.transform(shares), atol=1e-3)
    with pytest.warns(HarmoniumWarning, match="from 50 to 80"):
        scaled.partial_fit(rows)


def test_verbose_prints_the_model_of_each_epoch_and_changes_nothing(bits, capsys):
    loud = BernoulliRBM(4, n_iter=3, random_state=0, verbose=1).fit(bits)
    lines = capsys.readouterr().out.splitlines()
    assert len(lines) == 3 and f"Iteration 3, pseudo-likelihood = {loud.score_samples(bits).mean():.2f}," in lines[2]
    np.testing.assert_array_equal(loud.components_, BernoulliRBM(4, n_iter=3, random_state=0).fit(bits).components_)


def test_a_grid_search_prefers_the_trained_model(bits):
    search = GridSearchCV(RBM(4, learning_rate=0.3, validation_fraction=0), {"epochs": [1, 2000]}, cv=2).fit(bits)
    assert search.best_params_ == {"epochs": 2000}


def test_a_pipeline_gives_named_features_and_survives_a_pickle(birds):
    rows, species = birds.drop(columns="species"), birds.species
    pipeline = make_pipeline(RBM(4, epochs=1500, validation_fraction=0), LogisticRegression())
    pipeline = pickle.loads(pickle.dumps(pipeline.set_output(transform="pandas").fit(rows, species)))
    features = pipeline[0].transform(rows)
    assert list(features.columns) == ["rbm0", "rbm1", "rbm2", "rbm3"] and features.index.equals(rows.index)
    assert pipeline.score(rows, species) > 0.95
