"""Callbacks, Ctrl-C, threads, warnings and what a notebook shows."""

import html
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import harmonium
import numpy as np
import pytest
from harmonium import RBM

pytestmark = pytest.mark.filterwarnings("ignore::harmonium.HarmoniumWarning")
ENDLESS = 10**8


def steady(epochs, **more):
    return RBM(4, epochs=epochs, validation_fraction=0, config={"train.schedule": "constant"}, **more)


def weights_of(model):
    return model.parameters_["layers.0.weights"]


def test_a_callback_sees_every_epoch_and_stops_with_the_model_so_far(bits):
    seen = []
    model = steady(ENDLESS).fit(bits, callback=lambda epoch: seen.append(epoch) or epoch.epoch == 7)
    assert [epoch.epoch for epoch in seen] == list(range(1, 8)) and model.verdict_ is None
    curve = model.history_.query("split == 'train' and estimator == 'reconstruction'").value
    assert list(curve) == pytest.approx([epoch.values["train.reconstruction"] for epoch in seen])
    np.testing.assert_array_equal(weights_of(model), weights_of(steady(7).fit(bits)))


def test_a_callbacks_exception_comes_through_and_the_model_stays(bits):
    model = steady(ENDLESS)
    with pytest.raises(ZeroDivisionError):
        model.fit(bits, callback=lambda epoch: 1 / (3 - epoch.epoch) < 0)
    np.testing.assert_array_equal(weights_of(model), weights_of(steady(3).fit(bits)))


@pytest.fixture
def ctrl_c():
    """It comes from another Python thread, which can run only while training leaves the GIL alone."""
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    timer = threading.Timer(1, os.kill, (os.getpid(), signal.SIGINT))
    yield timer.start
    timer.cancel()
    signal.signal(signal.SIGINT, usual)


@pytest.mark.parametrize("model", [steady(ENDLESS, verbose=1), harmonium.BernoulliRBM(4, n_iter=ENDLESS)])
def test_ctrl_c_leaves_the_model_so_far(bits, model, ctrl_c, capsys):
    with pytest.raises(KeyboardInterrupt):
        ctrl_c()
        model.fit(bits)
    rbm = model if isinstance(model, RBM) else model.to_rbm()
    # At a constant rate the likelihood swings by a nat between updates, but the hidden units always tell rows apart.
    assert rbm.transform(bits).std(0).max() > 0.1 > steady(0).fit(bits).transform(bits).std(0).max()
    assert ("% |" in capsys.readouterr().err) == bool(model.verbose)


def test_a_stopped_run_in_a_folder_resumes(bits):
    def stop(epoch):
        if epoch.epoch == 3:
            raise KeyboardInterrupt

    config = {"model.hidden.units": 3, "train": {"epochs": 8, "monitor.every": 1}}
    with pytest.raises(KeyboardInterrupt) as stopped:
        harmonium.train(config, bits, out="run", callback=stop)
    assert stopped.value.model.transform(bits).shape == (200, 3)
    resumed = harmonium.train(config, bits, out="run", resume=True)
    np.testing.assert_array_equal(weights_of(resumed), weights_of(harmonium.train(config, bits)))


def test_two_models_train_at_once_as_each_does_alone(bits):
    together = threading.Barrier(2, timeout=60)

    def fit(seed, callback=None):
        return weights_of(steady(50, random_state=seed, threads=2).fit(bits, callback=callback))

    with ThreadPoolExecutor(2) as pool:
        both = list(pool.map(lambda seed: fit(seed, lambda _: together.wait() < 0), [1, 2]))
    np.testing.assert_array_equal(both, [fit(1), fit(2)])


def test_the_verdicts_warnings_are_python_warnings_at_the_users_line(capfd):
    noise = np.random.default_rng(0).integers(0, 2, (300, 8))
    with pytest.warns(harmonium.VerdictWarning, match="^no_gain: ") as caught:
        model = steady(1).fit(noise)
    assert caught[0].filename == __file__ and model.verdict_["warnings"][0]["code"] == "no_gain"
    assert capfd.readouterr() == ("", "")


def test_a_notebook_shows_the_report(birds):
    model = steady(5)
    assert "<iframe" not in model._repr_mimebundle_()["text/html"]
    model.fit(birds.rename(columns={"wing": "<b>wing"}))
    shown = model._repr_mimebundle_()["text/html"]
    assert shown == model._repr_html_() and html.escape(model.report()) in shown
    assert all(part in model.report() for part in ("<h2>Verdict", "<h2>Curves", "<svg"))
    assert "<b>wing" not in model.report() and os.listdir() == []


def test_the_interpreter_ends_in_peace_while_a_daemon_thread_trains():
    script = """
import threading, harmonium
begun = threading.Event()
model = harmonium.RBM(4, epochs=10**8, validation_fraction=0)
arguments = {"X": [[0, 1], [1, 0]], "callback": lambda epoch: begun.set()}
threading.Thread(target=model.fit, kwargs=arguments, daemon=True).start()
begun.wait()
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
