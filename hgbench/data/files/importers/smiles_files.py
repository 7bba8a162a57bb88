"""Read a SMILES file: each line has a SMILES, then a name that may contain spaces."""

import re
from pathlib import Path

from hgbench.data.files.importers.job import ImportJob
from hgbench.data.files.importers.molecule_records import (
    RecordTable,
    are_usable_ids,
    create_record_table,
    read_lines,
)
from hgbench.data.files.tables.layout import find_columns
from hgbench.data.instances.molecules import CXSMILES_EXTENSION, is_reaction

SMILES_SUFFIXES = (".smi", ".smiles", ".ism", ".can", ".cxsmi", ".cxsmiles", ".rsmi")
_LINE = re.compile(rf" *([^ \t]*(?:{CXSMILES_EXTENSION})?) *\t?(.*)")


def read_smiles_file(job: ImportJob, path: Path) -> RecordTable | None:
    """Return the file's table, or None if its header or `--columns` describes another layout."""
    rows: list[list[str]] = []
    locations = []
    comment_count = 0
    for line_number, line in enumerate(read_lines(path, job.encoding), 1):
        if line.startswith("#") and not find_columns(line.split()[:1], ("smiles",), {}):
            comment_count += 1
        elif line.strip() and (match := _LINE.match(line)):
            rows.append([match[1], *map(str.strip, match[2].rstrip().split("\t"))])
            locations.append(f"{path}, row {line_number}")
    if not rows or re.search(r'[,;"]', rows[0][0].partition(" ")[0]):
        return None
    column_mapping = job.get_column_mapping("molecules")
    is_headerless = job.is_headerless("molecules")
    if not is_headerless and find_columns(rows[0][:1], ("smiles",), column_mapping):
        header = rows[0]
        if len(header) > 2 or len(header[1].split()) != 1 or header in rows[1:]:
            return None
        del rows[0], locations[0]
    elif column_mapping.items() <= {("smiles", "1"), ("id", "2")} and (
        is_headerless or _has_smiles_syntax(rows[0][0])
    ):
        names = [row[1] for row in rows]
        name_column = "id" if not is_headerless and are_usable_ids(names) else "column 2"
        name_column = column_mapping.get("id", name_column if any(names) else "")
        header = [column_mapping.get("smiles", "smiles"), name_column]
    else:
        return None
    column_count = max(map(len, [header, *rows]))
    header += [f"column {index + 1}" for index in range(len(header), column_count)]
    job.report_dropped(comment_count, f"comments in {path}")
    padded_rows = (row + [""] * (column_count - len(row)) for row in rows)
    return create_record_table(job, path, header, padded_rows, locations)


def _has_smiles_syntax(text: str) -> bool:
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        return is_reaction(text) or Chem.MolFromSmiles(text, sanitize=False) is not None
