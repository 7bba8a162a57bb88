"""SEAL against the same model in PyG."""

import time

import torch

import hgbench
from hgbench.baselines.seal import Seal
from hgbench.core.features import compute_node_inputs
from hgbench.core.seeding import seed_global_rngs
from hgbench.nn.training import to_probabilities
from tests.oracles import PygSeal
from tests.speed.harness import Measurement, make_task, time_call

PEER_EPOCHS = 150
PEER_LEARNING_RATE = 0.02


def measure():
    data = hgbench.load("synthetic-cora")
    x = torch.from_numpy(compute_node_inputs(data.graph))
    yield time_full_pass(data, x)
    yield time_to_same_score(data, x)


def time_full_pass(data, x):
    settings = Seal(exact=True, dropout=0.0)
    trainer = settings.trainer(make_task(data))
    peer_model = PygSeal(trainer, settings, x)

    def forward_and_backward(model):
        with seed_global_rngs(0):
            loss = model.compute_loss()
            loss.backward()
            return loss.item()

    (seconds, loss), (peer_seconds, peer_loss) = (
        time_call(lambda model=model: forward_and_backward(model), 7)
        for model in (trainer, peer_model)
    )
    assert abs(loss - peer_loss) < 1e-4 * abs(loss), (loss, peer_loss)
    return Measurement(
        "SEAL, one exact full pass", seconds, "PyG, CSR", peer_seconds, "10x", "same loss"
    )


def time_to_same_score(data, x):
    """Time both models, from the same weights, to the lower of their best validation scores."""
    hgbench_curve = []
    peer_curve = []
    settings = Seal()
    with seed_global_rngs(0):
        start_time = time.perf_counter()
        task = make_task(data)
        trainer = settings.trainer(task)
        setup_seconds = time.perf_counter() - start_time
        peer = PygSeal(trainer, settings, x)
        validation_logits = trainer.compute_validation_logits

        def record_validation():
            logits = validation_logits()
            seconds = time.perf_counter() - start_time
            hgbench_curve.append((seconds, task.validate(to_probabilities(logits)).score))
            return logits

        trainer.compute_validation_logits = record_validation
        start_time = time.perf_counter() - setup_seconds
        trainer.fit(settings.steps)
        optimiser = torch.optim.Adam(
            peer.parameters(), PEER_LEARNING_RATE, weight_decay=settings.weight_decay
        )
        schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, PEER_EPOCHS)
        training_seconds = 0.0
        for epoch in range(1, PEER_EPOCHS + 1):
            start_time = time.perf_counter()
            optimiser.zero_grad()
            peer.train().compute_loss().backward()
            optimiser.step()
            schedule.step()
            # Only the peer's training is timed; hgbench's time includes setup and validation.
            training_seconds += time.perf_counter() - start_time
            if epoch % 5 == 0:
                with torch.no_grad():
                    probabilities = to_probabilities(peer.eval()()[-1][task.valid])
                    peer_curve.append((training_seconds, task.validate(probabilities).score))
    curves = (hgbench_curve, peer_curve)
    target_score = min(max(score for _, score in curve) for curve in curves)
    hgbench_seconds, peer_seconds = (
        next(seconds for seconds, score in curve if score >= target_score) for curve in curves
    )
    return Measurement(
        "SEAL to the same validation score",
        hgbench_seconds,
        "PyG, CSR, full-batch",
        peer_seconds,
        "50x",
        f"score {target_score:.1f}",
    )
