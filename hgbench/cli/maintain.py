"""`hgbench maintain`."""

from functools import partial
from typing import Annotated

from typer import Context, Exit, Option

from hgbench.cli.options import DatasetNames, Jobs, create_group

app = create_group("For contributors, in a clone with an editable install.")


def _require_source_checkout() -> None:
    """Raise outside a clone. As a group callback, this would also block each command's --help."""
    from hgbench.core.errors import HGBenchError
    from hgbench.system.paths import PACKAGE_DIRECTORY, RESOURCE_DIRECTORY

    if RESOURCE_DIRECTORY == PACKAGE_DIRECTORY:
        raise HGBenchError(
            "These commands write into a clone of the repository. In a clone, run: pip install -e ."
        )


@app.command()
def pin(name: str) -> None:
    """Build a dataset, and write its content digest, splits and statistics into its directory."""
    from hgbench.maintenance import pinning

    _require_source_checkout()
    print(pinning.pin_dataset(name))


@app.command()
def describe(name: str) -> None:
    """Draw an instance for a hierarchical dataset's card, and run a real one's leakage checks."""
    from hgbench.data import catalogue
    from hgbench.data.loading import load
    from hgbench.maintenance.leakage_checks import write_leakage_report
    from hgbench.maintenance.pages import update_image
    from hgbench.report import graph_drawing

    _require_source_checkout()
    entry = catalogue.get_entry(name)
    graph = load(name).graph
    draw = partial(graph_drawing.draw_instance, graph, graph_drawing.find_typical_instance(graph))
    update_image(entry.directory / "instance.png", draw)
    if entry.kind == "real hierarchical":
        print(write_leakage_report(name))


@app.command()
def rerun(
    datasets: DatasetNames = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Only list the rows, and fail if there are any.")
    ] = False,
    jobs: Jobs = None,
) -> None:
    """Run the shipped rows that are out of date or missing, and no others."""
    from hgbench.bench.results.shipped import find_outdated_rows
    from hgbench.bench.results.storage import SHIPPED_RESULTS, Storage
    from hgbench.bench.running.resources import Resources
    from hgbench.data import catalogue
    from hgbench.maintenance.reruns import rerun_rows

    _require_source_checkout()
    names = [catalogue.get_entry(name).name for name in datasets or catalogue.list_names()]
    storage = Storage(SHIPPED_RESULTS)
    rows = [row for row in find_outdated_rows(storage) if row.dataset in names]
    for row in rows:
        print(f"{row.dataset}, {row.method}: {row.reason}", flush=True)
    if not rows:
        print("Every shipped row is current.")
    elif dry_run or rerun_rows(rows, storage, Resources(jobs)):
        raise Exit(1)
    else:
        print("Now write the tables with: hgbench maintain pages")


@app.command("pages")
def generate_pages(context: Context) -> None:
    """Write the cards, the references, and the CSVs, tables and plots of the leaderboards."""
    from hgbench.maintenance.command_reference import render_command_reference
    from hgbench.maintenance.pages import write_pages

    _require_source_checkout()
    write_pages(render_command_reference(context.find_root().command))
