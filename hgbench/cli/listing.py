"""`hgbench list`."""


def list_catalogue() -> None:
    """List the datasets and the methods."""
    from hgbench.bench.methods.discovery import get_registry
    from hgbench.data import catalogue
    from hgbench.report.cells import format_plain_table

    entries = [catalogue.get_entry(name) for name in catalogue.list_names()]
    dataset_rows = []
    for kind in catalogue.DATASET_KINDS:
        dataset_rows += [(f"{kind} datasets", "instances", "what it is", "what is predicted")]
        for entry in (entry for entry in entries if entry.kind == kind):
            instance_count = (entry.statistics or {}).get("instances", entry.protocol.instances)
            summary = f"{entry.summary} (manual download)" if entry.manual else entry.summary
            dataset_rows.append((f"  {entry.name}", f"{instance_count:,}", summary, entry.predicts))
        dataset_rows.append(("",) * 4)
    print(format_plain_table(dataset_rows, [True, False, True, True]).rstrip())
    method_rows = [
        (name, method_class.uses, (method_class.__doc__ or "").split("\n")[0])
        for name, method_class in get_registry().items()
    ]
    print()
    print(format_plain_table([("method", "uses", "what it is"), *method_rows]))
