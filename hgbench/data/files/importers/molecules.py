"""`hgbench import molecules`: SMILES, reaction SMILES or an SDF."""

import re
from pathlib import Path
from typing import Any

import numpy as np

from hgbench.core.dataset import Dataset
from hgbench.core.errors import HGBenchError
from hgbench.data.files.importers.finalisation import finalise_import
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.importers.links import read_links
from hgbench.data.files.importers.molecule_records import RecordTable
from hgbench.data.files.importers.output_directory import check_output_directory
from hgbench.data.files.importers.sdf import SDF_SUFFIXES, read_sdf
from hgbench.data.files.importers.smiles_files import SMILES_SUFFIXES, read_smiles_file
from hgbench.data.files.tables.columns import sort_unique_naturally, to_string_array
from hgbench.data.files.tables.table import Table
from hgbench.data.instances.molecules import InvalidMoleculeError, MoleculeReader, is_reaction


def import_molecules(
    job: ImportJob,
    molecules: Path,
    links: Path | None = None,
    labels: Path | None = None,
    drop_invalid: bool = False,
) -> Dataset:
    check_output_directory(job.out)
    job.register_files(molecules=molecules, links=links, labels=labels)
    reader = MoleculeReader()
    table = _read_molecule_table(job, molecules, reader)
    if "id" not in table:
        table.roles["id"] = table.roles["smiles"]
        job.read_log.append("each SMILES as its own id; --columns molecules:id=NAME takes another")
    texts = table["smiles"].values.to_pylist()
    are_reactions = 2 * sum(map(is_reaction, texts)) > len(texts)
    parse = reader.parse_reaction if are_reactions else reader.parse_compound
    parsed: dict[str, Any] = {}
    errors: dict[str, str] = {}
    for text in texts:
        try:
            parsed[text] = parse(text)
        except InvalidMoleculeError as error:
            errors[text] = str(error)
    _drop_invalid_rows(job, table, errors, drop_invalid)
    job.drop_log.append(
        "charges, stereochemistry, isotopes, hydrogen counts, coordinates and annotations, if any: "
        "the graph has only elements and bond types"
    )
    ids = sort_unique_naturally(table["id"].values)
    instances = [parsed[smiles] for smiles in job.get_instance_values(table, "id", "smiles", ids)]
    job.report_dropped(len(table) - len(ids), f"repeated rows of {molecules}")
    if duplicate_count := len(instances) - len({instance.key for instance in instances}):
        job.read_log.append(
            f"{duplicate_count:,} instances that equal another under a different id"
        )
    instance_labels = job.read_labels(labels, ids)
    if labels is None and "label" in table:
        instance_labels = job.get_instance_values(table, "id", "label", ids)
    elif "label" in table:
        job.drop_log.append(f"the label column of {molecules}, since --labels is given")
    fields = {"links": read_links(job, links, ids), "ids": ids.to_pylist()}
    if are_reactions:
        return finalise_import(
            job, reader.build_reaction_graph(instances, **fields), instance_labels
        )
    return finalise_import(
        job,
        reader.build_molecule_graph([instance.graph for instance in instances], **fields),
        instance_labels,
    )


def _read_molecule_table(job: ImportJob, path: Path, reader: MoleculeReader) -> Table:
    suffix = Path(re.sub(r"\.(gz|bz2|zst|lz4)$", "", path.name.lower())).suffix
    if path.is_file() and suffix in SDF_SUFFIXES:
        return read_sdf(job, path, reader)
    is_smiles_file = path.is_file() and suffix in SMILES_SUFFIXES
    if is_smiles_file and (table := read_smiles_file(job, path)) is not None:
        return table
    return job.read_table("molecules", path, ("smiles",), ("id", "label"))


def _drop_invalid_rows(
    job: ImportJob, table: Table, smiles_errors: dict[str, str], drop_invalid: bool
) -> None:
    """Remove the invalid rows from `table`, or raise for the first unless `drop_invalid`."""
    record_errors = table.errors if isinstance(table, RecordTable) else {}
    is_valid = table["smiles"].find_indices(to_string_array(list(smiles_errors))) < 0
    is_valid[list(record_errors)] = False
    if is_valid.all():
        return
    row = int(is_valid.argmin())
    invalid_count = np.count_nonzero(~is_valid)
    text = table["smiles"].get_text(row)
    subject = "the record" if row in record_errors else repr(text[:80])
    cause = record_errors.get(row) or smiles_errors[text]
    if not (drop_invalid and is_valid.any()):
        hint = "Fix them, or omit them with --drop-invalid." if is_valid.any() else "None is valid."
        raise HGBenchError(
            f"{table.format_location(row)}: RDKit cannot read {subject}. "
            f"Such rows: {invalid_count:,}. Cause of the first: {cause}. {hint}"
        )
    example = "" if row in record_errors else f"{subject} in "
    job.report_dropped(
        invalid_count,
        f"rows that RDKit cannot read, such as {example}{table.format_location(row)}: {cause}",
    )
    valid_ids = table["id"].to_strings().filter(is_valid).to_pylist()
    job.excluded_ids = sorted(set(table["id"].values.to_pylist()) - set(valid_ids))
    table.keep_rows(is_valid)
