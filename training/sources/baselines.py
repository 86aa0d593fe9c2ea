"""The simple classifiers that a source model has to beat."""

import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from torch import Tensor

from upriver.models.arrays import Floats
from upriver.models.metrics import accuracy
from upriver.training.problem import Problem, Rows
from upriver.training.scaling import Units


def baseline_scores(problem: Problem, inputs: Tensor) -> dict[str, Floats]:
    """Each node's score on each row. The regression picks its penalty on the validation rows."""
    train, validation = problem.train, problem.validation
    sources = validation.targets.bool().numpy(force=True)
    strength = max(
        (0.1, 10.0), key=lambda c: accuracy(_logistic(train, validation.inputs, c), sources)
    )
    return {
        "majority class": train.targets.sum(dim=0).expand_as(inputs).numpy(force=True),
        "logistic regression": _logistic(train, inputs, strength),
    }


def _logistic(train: Rows, inputs: Tensor, strength: float) -> Floats:
    units = Units.per_node(train.inputs)
    rows, labels = train.targets.numpy(force=True).nonzero()
    scores = np.zeros(inputs.shape, dtype=np.float32)
    if len(np.unique(labels)) == 1:
        scores[:, labels[0]] = 1
        return scores
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = LogisticRegression(C=strength)
        model.fit(units.standardise(train.inputs).numpy(force=True)[rows], labels)
    scores[:, model.classes_] = model.predict_proba(units.standardise(inputs).numpy(force=True))
    return scores
