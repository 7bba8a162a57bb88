"""Forked workers for tests of other features. A spawned worker spends seconds on imports."""

import multiprocessing
import os

from loky import ProcessPoolExecutor


def create_forked_executor(worker_count, initializer, initargs, env):
    """Fork workers from a server that has imported the libraries, but not hgbench or tests."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["sklearn.linear_model", "torch"])
    worker_arguments = dict(os.environ) | env, initializer, initargs
    return ProcessPoolExecutor(
        worker_count, context=context, initializer=_initialise_worker, initargs=worker_arguments
    )


def _initialise_worker(environment, initializer, initargs):
    os.environ.clear()
    os.environ.update(environment)
    initializer(*initargs)
