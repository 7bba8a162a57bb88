"""Models as torch modules, and the layers, batching and training loop of the baselines."""

from typing import TYPE_CHECKING

from hgbench.system.lazy import make_lazy_getattr

if TYPE_CHECKING:
    from hgbench.nn.gine import GINEEncoder
    from hgbench.nn.layers import HighOrderConv, SageConv
    from hgbench.nn.seal import HierarchicalClassifier, MutualInformationLoss, SealEncoder
    from hgbench.nn.two_level import Step

__all__ = [
    "GINEEncoder",
    "HierarchicalClassifier",
    "HighOrderConv",
    "MutualInformationLoss",
    "SageConv",
    "SealEncoder",
    "Step",
]

__getattr__ = make_lazy_getattr(
    __name__,
    {
        "gine": ["GINEEncoder"],
        "layers": ["HighOrderConv", "SageConv"],
        "seal": ["HierarchicalClassifier", "MutualInformationLoss", "SealEncoder"],
        "two_level": ["Step"],
    },
)
