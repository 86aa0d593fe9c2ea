"""Growing extremely randomised trees, and laying them out as a `Forest`."""

import numpy as np
import torch
from torch import Tensor

from upriver.models.nn.sources.labelled.forest import Forest
from upriver.models.nn.structure import Structure

# A bundle holds about twice as many forks as this.
_LEAVES = 400_000
_FEWEST_TREES, _MOST_TREES = 50, 400
_DEEPEST = 24
_FEATURE_SHARE, _MOST_FEATURES = 0.15, 100


def grow_forest(structure: Structure, features: Tensor, sources: Tensor, seed: int) -> Forest:
    """An event counts once for each of its `sources`, or as normal if it has none."""
    from sklearn.ensemble import ExtraTreesClassifier  # slow to import

    classes = torch.cat([sources, ~sources.any(dim=1, keepdim=True)], dim=1)
    events, labels = classes.nonzero().T.numpy(force=True)
    count = int(np.clip(_LEAVES // len(events), _FEWEST_TREES, _MOST_TREES))
    grown = ExtraTreesClassifier(
        count,
        max_depth=_DEEPEST,
        min_samples_leaf=max(1, count * len(events) // _LEAVES),
        max_features=int(np.clip(_FEATURE_SHARE * features.shape[1], 1, _MOST_FEATURES)),
        random_state=seed,
    ).fit(features.numpy(force=True)[events], labels)

    trees, random = [each.tree_ for each in grown.estimators_], np.random.default_rng(seed)
    roots = np.cumsum([0, *(tree.node_count for tree in trees)])
    depth = max(tree.max_depth for tree in trees)
    forest = Forest(structure, trees=count, forks=int(roots[-1]), depth=int(depth))
    forest.roots[:] = torch.as_tensor(roots[:-1])
    for tree, root, end in zip(trees, roots, roots[1:], strict=False):
        children = np.c_[tree.children_left, tree.children_right]
        branches = root + np.where(children < 0, np.arange(end - root)[:, None], children)
        # A leaf of several classes votes for one, drawn by their shares.
        shares = tree.value[:, 0].cumsum(axis=1)
        drawn = (shares < shares[:, -1:] * random.random((end - root, 1))).sum(axis=1)
        forest.branches[2 * root : 2 * end] = torch.as_tensor(branches.ravel())
        forest.features[root:end] = torch.as_tensor(tree.feature.clip(min=0))
        forest.thresholds[root:end] = torch.as_tensor(tree.threshold)
        forest.labels[root:end] = torch.as_tensor(grown.classes_[drawn])
    return forest
