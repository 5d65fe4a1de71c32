"""CART (Breiman, Friedman, Olshen and Stone 1984) through scikit-learn, with the tree's leaves as boxes."""

import numpy as np

from waypost.analysis.boxes import Box, Cases

LEAVES = 16


def leaves(cases: Cases) -> list[Box]:
    """The leaves of a classification tree of the failures."""
    from sklearn.tree import DecisionTreeClassifier

    everything = cases.everything
    # scikit-learn splits only numbers, so categories are numbered in order of their share of failures.
    ranks = np.tile(np.arange(everything.shape[1]), (len(cases.axes), 1))
    for i, axis in enumerate(cases.axes):
        if axis.labels:
            failures, runs = (np.bincount(cases.bins[i], weights, axis.size) for weights in (cases.failed, None))
            ranks[i, : axis.size] = np.argsort(np.argsort(failures / np.maximum(runs, 1), kind="stable"))
    fewest = max(3, int(min(cases.failed.sum(), (~cases.failed).sum())) // 50)
    classifier = DecisionTreeClassifier(max_leaf_nodes=LEAVES, min_samples_leaf=fewest, random_state=0)
    tree = classifier.fit(np.take_along_axis(ranks, cases.bins, 1).T, cases.failed).tree_

    def under(node: int, box: Box) -> list[Box]:
        if tree.children_left[node] < 0:
            return [box]
        i, left, right = tree.feature[node], box.copy(), box.copy()
        left[i] &= ranks[i] <= tree.threshold[node]
        right[i] &= ranks[i] > tree.threshold[node]
        return under(tree.children_left[node], left) + under(tree.children_right[node], right)

    return under(0, everything)
