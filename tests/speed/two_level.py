"""`TwoLevelMethod` against the same two modules, trained full-batch in PyG."""

import contextlib
import copy
import tempfile
import time

import torch

import hgbench
from hgbench.bench.methods.discovery import resolve_methods
from hgbench.core.seeding import seed_global_rngs
from tests.speed.harness import Measurement, make_task

PEER_EPOCHS = 100


def measure():
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        (method_class,) = resolve_methods(hgbench.new_baseline("scaffold", "two-level"))
    for name in ("rhea", "synthetic-cora"):
        yield time_to_same_score(hgbench.load(name), method_class())


def time_to_same_score(data, method, modules=None, target="10x"):
    """Time both models to the lower of their best validation scores.

    Without `modules`, the peer trains a copy of the modules of `method`.
    """
    task = make_task(data)
    hgbench_curve = []
    method.trainer(make_task(data)).fit(1)  # imports and compiled kernels are not timed
    with seed_global_rngs(0):
        start_time = time.perf_counter()
        trainer = method.trainer(task)
        modules = modules or copy.deepcopy([trainer.encoder, trainer.network])
        validation_logits = trainer.compute_validation_logits

        def record_validation():
            logits = validation_logits()
            hgbench_curve.append(
                (time.perf_counter() - start_time, task.validate(logits.softmax(1)).score)
            )
            return logits

        trainer.compute_validation_logits = record_validation
        trainer.fit(method.steps)
        peer_curve = train_full_batch(
            task, method, *modules, stopping_score=max(score for _, score in hgbench_curve)
        )
    target_score = min(max(score for _, score in curve) for curve in (hgbench_curve, peer_curve))
    hgbench_seconds, peer_seconds = (
        next(seconds for seconds, score in curve if score >= target_score)
        for curve in (hgbench_curve, peer_curve)
    )
    job = f"{method.name} to the same validation score, {data.name}"
    return Measurement(
        job, hgbench_seconds, "PyG, full-batch", peer_seconds, target, f"score {target_score:.1f}"
    )


def train_full_batch(task, method, encoder, network, stopping_score):
    """Return the peer's (seconds, validation score) curve.

    Only its training steps are timed; hgbench's time includes setup and validation.
    """
    batch, links = task.graph.to_pyg()
    model = torch.nn.ModuleList([encoder, network])
    optimiser = method.optimiser(model.parameters())
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, PEER_EPOCHS)
    curve = []
    training_seconds = 0.0
    for epoch in range(1, PEER_EPOCHS + 1):
        start_time = time.perf_counter()
        model.train().zero_grad()
        logits = network(encoder(batch), links)[task.train]
        torch.nn.functional.cross_entropy(logits, batch.y[task.train]).backward()
        optimiser.step()
        schedule.step()
        training_seconds += time.perf_counter() - start_time
        if epoch % 5 == 0:
            with torch.no_grad():
                logits = network.eval()(encoder.eval()(batch), links)[task.valid]
            curve.append((training_seconds, task.validate(logits.softmax(1)).score))
            if curve[-1][1] >= stopping_score:
                break
    return curve
