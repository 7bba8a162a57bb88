"""Reviewers of a product as a group in Ciao's trust network (Tang, Gao and Liu, 2012)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy.linalg  # noqa: F401  (its BLAS must be loaded before it can be limited)
from scipy.io import loadmat
from threadpoolctl import threadpool_limits

from hgbench.core.features import compute_truncated_svd
from hgbench.core.sparse import to_undirected
from hgbench.data.build_result import BuildResult
from hgbench.data.catalogue import Entry
from hgbench.data.downloads import fetch_source
from hgbench.data.instances.groups import build_groups
from hgbench.ops.bags import l2_normalise_rows


class Reviews(NamedTuple):
    trust: np.ndarray
    memberships: np.ndarray
    category: pd.Series
    """The category of each group, indexed by product id."""


def read_reviews(entry: Entry, categories: list[int], min_members: int) -> Reviews:
    rating, trust = (
        loadmat(path)[path.stem].astype(np.int64) for path in map(fetch_source, entry.sources)
    )
    reviews = pd.DataFrame(rating[:, :3], columns=["user", "product", "category"])
    products = reviews.groupby("product").agg(
        member_count=("user", "nunique"),
        category_count=("category", "nunique"),
        category=("category", "first"),
    )
    is_eligible = (products["member_count"] >= min_members) & (products["category_count"] == 1)
    product_categories = products[is_eligible]["category"]
    product_categories = product_categories[product_categories.isin(categories)]
    memberships = np.column_stack(
        [product_categories.index.get_indexer(pd.Index(rating[:, 1])), rating[:, 0]]
    )
    return Reviews(trust, memberships[memberships[:, 0] >= 0], product_categories)


def build(
    entry: Entry, categories: list[int], min_members: int, min_shared: int, width: int
) -> BuildResult:
    trust, memberships, category = read_reviews(entry, categories, min_members)
    user_count = max(trust.max(), memberships[:, 1].max()) + 1
    graph = build_groups(
        trust,
        memberships,
        _compute_trust_features(trust, user_count, width),
        category.map(categories.index).to_numpy(),
        min_shared,
        class_names=[f"category-{category_id}" for category_id in categories],
        ids=category.index,
    )
    return BuildResult(graph)


def _compute_trust_features(trust: np.ndarray, user_count: int, feature_count: int) -> np.ndarray:
    """Compute normalised SVD components of the trust network.

    Uses one thread, since the thread count changes rounding errors, which training amplifies.
    """
    with threadpool_limits(1):
        return l2_normalise_rows(
            compute_truncated_svd(to_undirected(trust, user_count), feature_count)
        )
