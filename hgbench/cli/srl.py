"""`hgbench srl`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hgbench.cli.options import create_group

app = create_group("Semantic role labelling: AllenNLP's input, and the training of our tagger.")


@app.command("sentences")
def export_sentences(
    source: Annotated[
        str, Argument(help="A dataset with texts, or a table as import documents takes it.")
    ],
    out: Annotated[Path, Option(metavar="FILE.jsonl", help="A new file.")],
) -> None:
    """Write the abstracts' sentences as the input of AllenNLP's predictor."""
    from hgbench.api import sentences

    sentence_count = sentences.export_sentences(source, out)
    print(f"Wrote {sentence_count:,} sentences to {out}.")


@app.command()
def train(
    folder: Annotated[
        Path, Argument(help="Contains tar archives of PropBank's release and of UD English-EWT.")
    ],
    out: Annotated[Path, Option(metavar="FILE.safetensors")],
    epochs: Annotated[int, Option(min=1)] = 24,
) -> None:
    """Train the tagger, and print its F1 on the test set."""
    from hgbench.system.outputs import check_output, write_output

    check_output(out, "tagger", _is_tagger)
    from hgbench.maintenance.tagger_training import train_tagger

    with write_output(out) as temporary_path:
        print(train_tagger(folder, temporary_path, epochs))


def _is_tagger(path: Path) -> bool:
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as weights:
            return "tags" in (weights.metadata() or {})
    except SafetensorError:
        return False
