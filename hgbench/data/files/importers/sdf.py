"""Read an SDF with RDKit, one record at a time, so that an error affects no other record."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from hgbench.core.errors import HGBenchError
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.importers.molecule_records import (
    RecordTable,
    are_usable_ids,
    create_record_table,
    read_lines,
)
from hgbench.data.files.tables.layout import normalise_name
from hgbench.data.instances.molecules import InvalidMoleculeError, MoleculeReader

SDF_SUFFIXES = (".sdf", ".sd", ".mol")
_MOL_BLOCK_END = re.compile(r"^M  END.*\n", re.MULTILINE)
_FIELD_HEADER = re.compile(r"^>(?: [^<\n]*|\t*)<(.+)>.*$", re.MULTILINE)
_EMPTY_MOL_BLOCK = "\n\n\n  0  0  0  0  0  0  0  0  0  0999 V2000\nM  END\n"


class _Record(NamedTuple):
    title: str
    smiles: str
    fields: dict[str, str]
    error: str | None


def read_sdf(job: ImportJob, path: Path, reader: MoleculeReader) -> RecordTable:
    """Return a row for each record: its SMILES, its fields, and its title if that is the id."""
    column_mapping = {
        role: normalise_name(name) for role, name in job.get_column_mapping("molecules").items()
    }
    uses_structures = column_mapping.get("smiles", "smiles") == "smiles"
    records = [
        _parse_record(text, reader if uses_structures else None)
        for text in _split_records(read_lines(path, job.encoding))
    ]
    if not records:
        raise HGBenchError(f"{path} is empty.")
    field_names = list(dict.fromkeys(name for record in records for name in record.fields))
    if uses_structures:
        for name in [name for name in field_names if normalise_name(name) == "smiles"]:
            field_names.remove(name)
            job.drop_log.append(f"the field {name} of {path}, since the connection tables are read")
    columns = {
        "smiles": [
            record.smiles or f"(record {number})" for number, record in enumerate(records, 1)
        ]
    } | {name: [record.fields.get(name, "") for record in records] for name in field_names}
    titles = [record.title for record in records]
    column_keys = set(map(normalise_name, columns))
    if "title" in column_mapping.values() and "title" not in column_keys:
        columns["title"] = titles
    elif "id" not in column_keys and are_usable_ids(
        [record.title for record in records if not record.error]
    ):
        columns["id"] = titles
    elif any(titles) and titles not in columns.values():
        hint = "" if "title" in column_keys else "; --columns molecules:id=title makes them the ids"
        job.drop_log.append(f"the titles of {path}{hint}")
    locations = [
        f"{path} (record {number})" + (f", {title[:60]!r}" if title else "")
        for number, title in enumerate(titles, 1)
    ]
    rows = map(list, zip(*columns.values(), strict=True))
    table = create_record_table(job, path, list(columns), rows, locations)
    table.errors = {index: record.error for index, record in enumerate(records) if record.error}
    return table


def _split_records(lines: Iterable[str]) -> Iterator[str]:
    """Yield the text between `$$$$` lines, unless it is blank. The last `$$$$` is optional."""
    record_lines: list[str] = []
    for line in chain(lines, ["$$$$"]):
        if line.rstrip() != "$$$$":
            record_lines.append(line)
            continue
        if (text := "\n".join(record_lines) + "\n").strip():
            yield text
        record_lines = []


def _parse_record(text: str, reader: MoleculeReader | None) -> _Record:
    """Parse the fields first: an invalid structure's id may be among them."""
    title = text.partition("\n")[0].strip()
    mol_block, *remainders = _MOL_BLOCK_END.split(text)
    fields: dict[str, str] = {}
    try:
        if len(remainders) != 1:
            raise InvalidMoleculeError(
                f"expected one 'M  END' line before '$$$$', but got {len(remainders)}"
            )
        fields = _parse_fields(remainders[0])
        _check_fields(remainders[0], fields)
        smiles = reader.parse_mol_block(mol_block + "M  END\n").key if reader else ""
    except InvalidMoleculeError as error:
        return _Record(title, "", fields, str(error))
    return _Record(title, smiles, fields, None)


def _parse_fields(text: str) -> dict[str, str]:
    from rdkit import Chem, rdBase

    if not (names := _FIELD_HEADER.findall(text)):
        return {}
    # RDKit loses fields unless there is a blank line after each value, and none within it.
    text = "\n".join(line for line in text.split("\n") if line.strip())
    text = _FIELD_HEADER.sub(r"\n> <\1>", text).lstrip("\n")
    supplier = Chem.SDMolSupplier()
    with rdBase.BlockLogs():
        supplier.SetData(f"{_EMPTY_MOL_BLOCK}{text}\n\n$$$$\n")
        supplier.SetProcessPropertyLists(False)
        molecule = next(supplier, None)
    return {name: molecule.GetProp(name) for name in names if molecule and molecule.HasProp(name)}


def _check_fields(text: str, fields: dict[str, str]) -> None:
    """Raise unless every non-blank line of `text` is a header or a value in `fields`."""
    for paragraph in filter(None, map(str.strip, text.split("\n\n"))):
        if paragraph.startswith(">") and not _FIELD_HEADER.match(paragraph):
            raise InvalidMoleculeError(f"the field header {paragraph[:40]!r} has no <name>")
    for name, count in Counter(_FIELD_HEADER.findall(text)).items():
        if count > 1:
            raise InvalidMoleculeError(f"the field {name!r} occurs {count} times")
    line_count = sum(bool(line.strip()) for line in text.split("\n"))
    read_count = sum(1 + bool(value) + value.count("\n") for value in fields.values())
    if line_count != read_count:
        raise InvalidMoleculeError(
            f"only {read_count} of the {line_count} lines after 'M  END' belong to a field"
        )
