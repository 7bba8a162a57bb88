import pytest


@pytest.fixture(params=["kernels", "torch"], autouse=True)
def backend(request, monkeypatch):
    """Run every test with the CPU kernels, and with the torch fallback that a GPU uses."""
    import torch

    torch.manual_seed(0)
    if request.param == "torch":
        monkeypatch.setattr("hgbench.nn.backend.can_use_kernels", lambda _: False)
