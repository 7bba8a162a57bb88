"""Seeding of the global random generators."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np


@contextmanager
def seed_global_rngs(seed: int, device: str = "cpu") -> Iterator[None]:
    """Seed Python, NumPy and torch, and restore their previous states on exit."""
    import torch

    python_state = random.getstate()
    numpy_state = np.random.get_state()
    gpus = [torch.device(device)] if device.startswith("cuda") else []
    with torch.random.fork_rng(devices=gpus):
        random.seed(seed)
        np.random.seed(seed)
        torch.default_generator.manual_seed(seed)
        for gpu in gpus:
            with torch.cuda.device(gpu):
                torch.cuda.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)
