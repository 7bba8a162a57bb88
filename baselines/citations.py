"""Citations that several baselines have in common."""

SEAL = (
    "Li, Huang, Chang and Rong. Semi-Supervised Hierarchical Graph Classification. "
    "IEEE TPAMI, 2022. arXiv:2206.05416"
)
HLHG = (
    "Lei, Liu, Dai, Ling, Zhao and Liu. Hybrid Low-Order and Higher-Order Graph Convolutional "
    "Networks. Computational Intelligence and Neuroscience, 2020. doi:10.1155/2020/3283890"
)
