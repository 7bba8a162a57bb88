"""`hgbench predict`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from hgbench.cli.options import (
    DatasetName,
    Debug,
    Device,
    Jobs,
    Overrides,
    SettingsDirectory,
    debug_failures,
)


def predict(
    dataset: DatasetName,
    out: Annotated[
        Path | None, Option(metavar="FILE.csv", help="A new file, or earlier predictions.")
    ] = None,
    review: Annotated[
        Path | None,
        Option(metavar="FILE.csv", help="Write the known labels here, the most doubtful first."),
    ] = None,
    next: Annotated[
        int, Option(metavar="N", min=0, help="Mark the N instances that are best to label next.")
    ] = 0,
    method: Annotated[str, Option(help="A method's name or .py file.")] = "collective",
    overrides: Overrides = None,
    settings: SettingsDirectory = None,
    folds: Annotated[int, Option(help="At most this many models are averaged.")] = 10,
    jobs: Jobs = None,
    device: Device = "cpu",
    debug: Debug = False,
) -> None:
    """Predict the missing labels, and estimate their accuracy."""
    from hgbench.api import labelling
    from hgbench.core.errors import HGBenchError
    from hgbench.core.values import parse_settings
    from hgbench.labelling.prediction import NO_EVIDENCE

    if out is None and (next or review is None):
        raise HGBenchError("--out FILE.csv is required for predictions.")
    fit_options: dict[str, Any] = {
        "folds": folds,
        "settings": settings,
        "overrides": parse_settings(overrides),
        "jobs": jobs,
        "device": device,
        "debug": debug,
    }
    with debug_failures(debug):
        if out is None:
            frame = labelling.review(dataset, method, out=review, **fit_options)
        else:
            frame = labelling.predict(
                dataset, method, next=next, out=out, review=review, **fit_options
            )
    _print_scores(frame.attrs)
    if out:
        print(f"Wrote {len(frame):,} model-labelled rows to {out}.")
    if out and len(frame):
        if flagged_count := int((frame["flag"] != "").sum()):
            print(f"{flagged_count:,} of them have {NO_EVIDENCE}, and are flagged.")
        _print_thresholds(frame.attrs)
    if next:
        print(
            f"The column `next` marks the {frame['next'].count():,} instances whose labels would "
            "teach the most. They are harder than most, so once you add them the out-of-fold score "
            "understates how good the predictions are."
        )
    if review:
        print(f"Wrote the {frame.attrs['labels']:,} known labels to {review}, most doubtful first.")


def _print_scores(attributes: dict[Any, Any]) -> None:
    if unused_inputs := attributes["unused_inputs"]:
        names_text = ", ".join(unused_inputs[:10]) + (
            f" and {len(unused_inputs) - 10:,} more" if unused_inputs[10:] else ""
        )
        print(f"Not used, since the unlabelled instances lack them: {names_text}.")
    print("Out of fold, on {labels:,} labels in {folds} folds: ".format_map(attributes), end="")
    print(_format_scores(attributes))
    if scores := attributes["split_scores"]:
        splits = "split" if scores["splits"] == 1 else f"{scores['splits']} splits"
        print(f"On the test rows of your {splits}: {_format_scores(scores)}")
        if scores["copies"]:
            print(
                f"{scores['copies']:,} of those test rows repeat a training or validation row, "
                "which inflates that score."
            )


def _format_scores(scores: dict[str, Any]) -> str:
    return (
        "accuracy {accuracy:.1f}%, macro-F1 {macro_f1:.1f}%.\n"
        "95% intervals: accuracy {accuracy_interval[0]:.1f} to {accuracy_interval[1]:.1f}, "
        "macro-F1 {macro_f1_interval[0]:.1f} to {macro_f1_interval[1]:.1f}.".format_map(scores)
    )


def _print_thresholds(attributes: dict[Any, Any]) -> None:
    if shift := attributes["shift"]:
        print(
            f"The unlabelled instances are unlike the labelled ones: {shift}. So the out-of-fold "
            "score and the confidence may not hold for them, and no confidence cut-off is offered. "
            "Labels for a random sample of them would allow one."
        )
        return
    if not attributes["is_testable"]:
        print(
            "No confidence cut-off is offered: there are too few distinct unlabelled instances to "
            "test whether they resemble the labelled ones."
        )
        return
    if (weighted_accuracy := attributes["weighted_accuracy"]) is not None:
        print(
            "The unlabelled instances have other class frequencies than your labels. At their "
            f"estimated frequencies, the out-of-fold accuracy is about {weighted_accuracy:.0f}%."
        )
    for accuracy, threshold in attributes["accept"].items():
        if threshold:
            print(
                f"At {accuracy}% accuracy, you could accept {threshold['rows']:,} rows: those with "
                f"confidence {threshold['confidence']:.4f} or more."
            )
    unsupported_accuracies = [
        accuracy for accuracy, value in attributes["accept"].items() if not value
    ]
    if unsupported_accuracies:
        print(
            f"No confidence cut-off is sure to give {unsupported_accuracies[0]}% "
            "accuracy: that takes more labels, or fewer errors on them."
        )
