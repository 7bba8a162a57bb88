"""Export sentences for an external semantic role labeller."""

from pathlib import Path

from hgbench.core.errors import HGBenchError
from hgbench.data.files.importers.documents import read_documents
from hgbench.data.files.importers.job import ImportJob
from hgbench.data.loading import load_unencoded_graph
from hgbench.system.outputs import check_new_output
from hgbench.text.allennlp import write_sentences
from hgbench.text.semantic import Document


def export_sentences(source: str, output_path: Path) -> int:
    """Write the sentences of a dataset or document table for AllenNLP, and return their count."""
    check_new_output(output_path)
    graph = (
        read_documents(ImportJob(output_path), Path(source))[0]
        if Path(source).is_file()
        else load_unencoded_graph(source)
    )
    if graph.texts is None:
        raise HGBenchError(f"{source} has no texts.")
    return write_sentences(map(Document.from_text, graph.texts), output_path)
