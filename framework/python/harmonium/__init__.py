"""Restricted Boltzmann machines with scikit-learn's interface, likelihoods and a verdict.

>>> import harmonium
>>> rows = [[1, 1, 0, 0], [0, 0, 1, 1]] * 10
>>> model = harmonium.RBM(hidden=2, epochs=500, learning_rate=0.5, validation_fraction=0).fit(rows)
>>> model.complete([[1, 1, 0, float("nan")]])
array([[1., 1., 0., 0.]])
"""

from importlib.metadata import version

from ._bernoulli import BernoulliRBM
from ._calls import Epoch, HarmoniumWarning, VerdictWarning, plugin_path
from ._estimators import RBM, RBMClassifier
from ._functions import check, compare, load, train
from ._native.core import Machine
from ._plugins import Gradient, Measure, Objective, Sampler, register

__version__ = version("harmonium")
__all__ = [
    "RBM",
    "BernoulliRBM",
    "Epoch",
    "Gradient",
    "HarmoniumWarning",
    "Machine",
    "Measure",
    "Objective",
    "RBMClassifier",
    "Sampler",
    "VerdictWarning",
    "check",
    "compare",
    "load",
    "plugin_path",
    "register",
    "train",
]
