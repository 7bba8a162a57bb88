"""Convert documents to semantic graphs: sentence splitting, encoding, role tagging and edges."""

from pathlib import Path

TAGGER_WEIGHTS_PATH = Path(__file__).with_name("tagger.safetensors")
DEFAULT_ENCODER = "google-bert/bert-base-uncased"
BERT_REVISION = "86b5e0934494bd15c9632b12f734a8a67f723594"
"""The commit of `DEFAULT_ENCODER` on the model hub. The tagger is valid only for its weights."""
MAX_DOCUMENT_LENGTH = 50_000
"""In characters. Comparing all pairs of a document's nodes is quadratic in its length."""
