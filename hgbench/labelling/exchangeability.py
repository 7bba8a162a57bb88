"""Two-sample tests of whether, class for class, the unlabelled instances resemble the labelled.

Each test compares one statistic between the samples. It is first regressed on the predicted
probabilities, so that a difference in class frequencies alone does not count.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg, sparse, stats

from hgbench.core.dataset import Split
from hgbench.core.graph import HierarchicalGraph
from hgbench.core.task import Task
from hgbench.labelling.folds import CrossValidationResult
from hgbench.labelling.missing_inputs import sample_indices
from hgbench.ops.bags import compute_bag_tfidf, l2_normalise_rows, list_bag_kinds
from hgbench.ops.descriptors import descriptors

_SIGNIFICANCE_LEVEL = 0.005
"""The significance level of each individual test."""
_MIN_SAMPLE_SIZE = 4
_RIDGE_PENALTY = 10.0
_NEIGHBOUR_COUNT = 3
_MAX_COVARIATES = 20


def find_covariate_shift(
    graph: HierarchicalGraph,
    cross_validation: CrossValidationResult,
    groups: np.ndarray,
    class_weights: np.ndarray,
) -> str | None:
    """Describe how the unlabelled instances differ from the labelled ones, or return None.

    Each group of copies counts once. An unlabelled copy of a labelled instance is left out, since
    it is no harder to predict than a held-out one.
    """
    indices = np.append(cross_validation.labelled, cross_validation.unlabelled)
    is_first_copy = np.zeros(len(indices), bool)
    is_first_copy[np.unique(groups[indices], return_index=True)[1]] = True
    is_labelled = np.arange(len(indices)) < len(cross_validation.labelled)
    samples = [sample_indices(is_first_copy & mask) for mask in (is_labelled, ~is_labelled)]
    if min(map(len, samples)) < _MIN_SAMPLE_SIZE:
        return None
    positions = np.concatenate(samples)
    indices = indices[positions]
    is_labelled = is_labelled[positions]
    weights = np.where(is_labelled, class_weights[graph.y[indices]], 1)
    probabilities = np.vstack(
        [
            cross_validation.out_of_fold.probabilities[samples[0]],
            cross_validation.single_model.probabilities[
                samples[1] - len(cross_validation.labelled)
            ],
        ]
    )
    covariates = probabilities[:, np.argsort(-probabilities.mean(0))[:_MAX_COVARIATES]]

    def compute_z_score(values: np.ndarray, mask: np.ndarray | slice = slice(None)) -> float:
        return _compute_z_score(values[mask], is_labelled[mask], weights[mask], covariates[mask])

    critical_value = stats.norm.isf(_SIGNIFICANCE_LEVEL)
    # Ranks would magnify differences that are too small to matter.
    confidence = probabilities.max(1).round(2)
    if compute_z_score(confidence) > critical_value:
        return "the model is less confident about them"
    if compute_z_score(-confidence) > critical_value:
        return "the labelled instances are harder, as after --next"
    if graph.num_links:
        neighbour_counts = _count_training_neighbours(graph, cross_validation, indices, groups)
        # Both ends of a link between labelled instances count it, which doubles the variance.
        z_score = max(compute_z_score(neighbour_counts), compute_z_score(-neighbour_counts))
        if z_score > np.sqrt(2) * critical_value:
            return "they have a different number of links to labelled instances"
    kernel = _compute_kernel(graph.select(indices))
    for score_held_out in (_score_by_ridge, _score_by_nearest_neighbour):
        z_scores = []
        for is_held_out in _split_in_half(len(indices)):
            scores = np.zeros(len(indices))
            scores[is_held_out] = score_held_out(
                kernel, is_held_out, is_labelled[~is_held_out], weights[~is_held_out]
            )
            z_scores.append(compute_z_score(scores, is_held_out))
        # The halves are correlated, so the mean is taken to have the variance of one of them.
        if np.mean(z_scores) > critical_value:
            return "a classifier can tell the two sets apart by their content"
    return None


def _compute_z_score(
    values: np.ndarray, is_labelled: np.ndarray, weights: np.ndarray, covariates: np.ndarray
) -> float:
    """Return the z-score by which the labelled rows' weighted mean log rank exceeds the others'.

    The logarithm makes it sensitive to a small subpopulation with the lowest `values`.
    """
    ranks = np.log(stats.rankdata(values) / len(values))
    design = np.column_stack([np.ones(len(ranks)), covariates])
    coefficients, _, design_rank, _ = np.linalg.lstsq(design, ranks, rcond=1e-3)
    residuals = ranks - design @ coefficients
    contrast = np.where(is_labelled, weights / weights[is_labelled].sum(), 0)
    contrast -= ~is_labelled / np.count_nonzero(~is_labelled)
    # The pooled variance is exact without weights; the per-row one allows for heavy rows.
    pooled_variance = residuals @ residuals / max(1, len(ranks) - design_rank)
    variance = contrast @ contrast * pooled_variance
    if np.ptp(weights[is_labelled]):
        variance = max(variance, np.square(contrast * residuals).sum())
    return float(contrast @ residuals / np.sqrt(variance + 1e-8))


def _count_training_neighbours(
    graph: HierarchicalGraph,
    cross_validation: CrossValidationResult,
    indices: np.ndarray,
    groups: np.ndarray,
) -> np.ndarray:
    """Count the links of each of `indices` to labelled instances other than its own copies."""
    links = graph.links[indices].tocoo()
    is_counted = np.isin(links.col, cross_validation.labelled) & (
        groups[links.col] != groups[indices[links.row]]
    )
    return np.bincount(links.row[is_counted], minlength=len(indices))


def _compute_kernel(graph: HierarchicalGraph) -> np.ndarray:
    """Return the mean of the linear kernels on the descriptors and on each bag, at unit scale."""
    no_indices = np.zeros(0, int)
    features = descriptors(Task.of(graph, Split(no_indices, no_indices, no_indices)))
    blocks = [features / np.sqrt(max(1, features.var(0).sum()), dtype=np.float32)]
    blocks += [compute_bag_tfidf(graph, kind) for kind in list_bag_kinds(graph)]
    if graph.instance_features is not None and len(blocks) > 1:
        blocks.append(l2_normalise_rows(features[:, -graph.num_instance_features :]))
    kernel = np.zeros((len(graph), len(graph)), np.float32)
    for block in blocks:
        gram = block @ block.T
        kernel += gram.toarray() if sparse.issparse(gram) else gram
    return kernel / np.float32(len(blocks))


def _split_in_half(count: int) -> Iterator[np.ndarray]:
    """Yield two complementary masks. Each sample is in random order, so they alternate."""
    for parity in range(2):
        yield np.arange(count) % 2 == parity


def _score_by_ridge(
    kernel: np.ndarray, is_held_out: np.ndarray, is_labelled: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Score the held-out rows by a kernel ridge classifier of labelled against unlabelled."""
    targets = np.where(is_labelled, weights / weights[is_labelled].mean(), 0) / is_labelled.mean()
    targets -= ~is_labelled / np.mean(~is_labelled)
    gram = kernel[np.ix_(~is_held_out, ~is_held_out)].astype(float)
    gram[np.diag_indices_from(gram)] += _RIDGE_PENALTY
    coefficients = linalg.cho_solve(linalg.cho_factor(gram), targets)
    return kernel[np.ix_(is_held_out, ~is_held_out)] @ coefficients


def _score_by_nearest_neighbour(
    kernel: np.ndarray, is_held_out: np.ndarray, is_labelled: np.ndarray, _: np.ndarray
) -> np.ndarray:
    """Score the held-out rows by how much nearer their labelled neighbours are than the rest."""
    norms = kernel.diagonal()
    distances = norms[~is_held_out] - 2 * kernel[np.ix_(is_held_out, ~is_held_out)]
    distances = np.sqrt((distances + norms[is_held_out, None]).clip(0))

    def compute_mean_distance(mask: np.ndarray) -> np.ndarray:
        count = min(_NEIGHBOUR_COUNT, int(mask.sum()))
        return np.partition(distances[:, mask], count - 1, axis=1)[:, :count].mean(1)

    return compute_mean_distance(~is_labelled) - compute_mean_distance(is_labelled)
