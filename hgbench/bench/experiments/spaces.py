"""Sample a method's search space with Optuna."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from hgbench.core.errors import HGBenchError
from hgbench.core.method import Choice, Method, Range

_STARTUP_TRIAL_COUNT = 4
_MIN_SIGNIFICANT_DIGITS = 2
_MIN_STEP_COUNT = 15
"""Rounding a proposal leaves at least this many steps between the bounds of its Range."""

Space = Mapping[str, Range | Choice]


def check_space(method: Method) -> None:
    """Reject integer bounds for a fractional setting, since only integers would be sampled."""
    for name, domain in method.space.items():
        if not (isinstance(domain, Range) and _is_integer_range(domain)):
            continue
        if (value := getattr(method, name, 0) or 0) % 1:
            raise HGBenchError(
                f"{method.name}'s {name} is {value}, but a Range with integer bounds "
                f"yields only integers. Write Range({domain.low:.1f}, {domain.high:.1f})."
            )


def suggest_settings(
    space: Space, history: Sequence[tuple[dict[str, Any], float]]
) -> dict[str, Any]:
    """Return the next settings, determined only by the (settings, objective) pairs in `history`."""
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    distributions = {name: _to_distribution(domain) for name, domain in space.items()}
    sampler = optuna.samplers.TPESampler(seed=len(history), n_startup_trials=_STARTUP_TRIAL_COUNT)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for settings, objective in history:
        if all(_contains_value(domain, settings[name]) for name, domain in space.items()):
            trial = optuna.trial.create_trial(
                params=settings, distributions=distributions, value=objective
            )
            study.add_trial(trial)
    return {
        name: _round_proposal(value, space[name]) if isinstance(value, float) else value
        for name, value in study.ask(distributions).params.items()
    }


def _to_distribution(domain: Range | Choice) -> Any:
    from optuna import distributions

    if isinstance(domain, Choice):
        return distributions.CategoricalDistribution(domain.values)
    if _is_integer_range(domain):
        return distributions.IntDistribution(int(domain.low), int(domain.high), domain.log)
    return distributions.FloatDistribution(domain.low, domain.high, domain.log)


def _is_integer_range(domain: Range) -> bool:
    return isinstance(domain.low, int) and isinstance(domain.high, int)


def _contains_value(domain: Range | Choice, value: Any) -> bool:
    if isinstance(domain, Choice):
        return value in domain.values
    return value is not None and bool(domain.low <= value <= domain.high)


def _round_proposal(value: float, domain: Range | Choice) -> float:
    """Round `value` to the fewest significant digits that resolve its Range."""
    if isinstance(domain, Choice) or value == 0 or domain.low == domain.high:
        return value
    max_step = (domain.high - domain.low) / _MIN_STEP_COUNT
    digit_count = math.floor(math.log10(abs(value))) - math.floor(math.log10(max_step)) + 1
    rounded = float(f"{value:.{max(digit_count, _MIN_SIGNIFICANT_DIGITS)}g}")
    return rounded if _contains_value(domain, rounded) else value
