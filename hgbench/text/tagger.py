"""The semantic role labeller: a small network on frozen BERT vectors. See docs/srl-tagger.md."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from hgbench.core.errors import HGBenchError
from hgbench.text import BERT_REVISION, DEFAULT_ENCODER, TAGGER_WEIGHTS_PATH
from hgbench.text.encoder import select_fastest_dtype
from hgbench.text.roles import RoleTuple, decode_bio_tags

LAYERS = ((5, 6, 7), (8, 9, 10, 11))
"""The groups of BERT's layers whose means are the tagger's input."""

_MAX_DISTANCE = 12
_WORDS_PER_BATCH = 4096
_PROBE_NAME = "encoder.layer.10.output.dense.weight"
_PROBE_VALUES = (0.029188, -0.029586, -0.014105, 0.035236, -0.001424, -0.005319, -0.017765)
"""The first values of that weight at `BERT_REVISION`. A digest would depend on the dtype."""


def check_bert_weights(model: nn.Module) -> None:
    """Reject a `model` other than the BERT on whose vectors the tagger was trained."""
    expected = torch.tensor(_PROBE_VALUES)
    weight = model.state_dict().get(_PROBE_NAME)
    if weight is None or not torch.allclose(
        weight.flatten()[: len(expected)].to(expected), expected, rtol=0.01
    ):
        raise HGBenchError(
            f"The tagger needs the weights of {DEFAULT_ENCODER} at revision {BERT_REVISION[:7]}, "
            f"but {model.name_or_path!r} has others. Set HGBENCH_BERT to a copy of that model, "
            "and select another model for the node features with --encoder."
        )


class Tagger(nn.Module):
    """Detects verbal predicates, then tags the sentence once per predicate with a BiLSTM."""

    def __init__(self, tags: Sequence[str], state_size: int = 256, lstm_size: int = 192) -> None:
        super().__init__()
        self.tags = list(tags)
        self.project = nn.Linear(768 * len(LAYERS), state_size)
        self.detect = nn.Conv1d(state_size, 1, kernel_size=3, padding=1)
        self.predicate = nn.Linear(state_size, state_size)
        self.distance = nn.Embedding(2 * _MAX_DISTANCE + 1, state_size)
        nn.init.normal_(self.distance.weight, std=0.3)
        self.lower = nn.LSTM(state_size, lstm_size, batch_first=True, bidirectional=True)
        self.upper = nn.LSTM(2 * lstm_size, lstm_size, batch_first=True, bidirectional=True)
        self.query = nn.Linear(2 * lstm_size, 2 * lstm_size)
        self.classify = nn.Linear(2 * lstm_size, len(tags))
        self.dropout = nn.Dropout(0.25)

    @classmethod
    def load(cls, path: Path = TAGGER_WEIGHTS_PATH) -> "Tagger":
        with safe_open(path, "pt") as weights_file:
            tagger = cls(weights_file.metadata()["tags"].split())
        tagger.load_state_dict(load_file(path))
        return tagger.eval()

    def save(self, path: Path) -> None:
        float16_weights = {name: value.half() for name, value in self.state_dict().items()}
        save_file(float16_weights, path, metadata={"tags": " ".join(self.tags)})

    def encode_words(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Map [sentences, words, 1536] `vectors` to word states and predicate logits."""
        states = self.project(self._apply_dropout(vectors))
        return states, self.detect(torch.relu(states).transpose(1, 2))[:, 0]

    def score_tags(self, states: Tensor, sentence_index: Tensor, word_index: Tensor) -> Tensor:
        """Compute tag logits [predicates, words, tags] for the predicates at the given indices."""
        offset = torch.arange(states.shape[1], device=states.device) - word_index[:, None]
        inputs = (
            states[sentence_index]
            + self.predicate(states[sentence_index, word_index])[:, None]
            + self.distance(offset.clamp(-_MAX_DISTANCE, _MAX_DISTANCE) + _MAX_DISTANCE)
        )
        lower = self.lower(self._apply_dropout(inputs))[0]
        upper = self.upper(self._apply_dropout(lower))[0] + lower
        query = self.query(upper[torch.arange(len(upper)), word_index])[:, None]
        logits: Tensor = self.classify(self._apply_dropout(upper * (1 + query)))
        return logits

    def _apply_dropout(self, values: Tensor) -> Tensor:
        """Apply dropout with one mask for all words of a sentence."""
        return values * self.dropout(torch.ones_like(values[:, :1])) if self.training else values

    def enable_autocast(self) -> torch.autocast:
        device = self.project.weight.device
        enabled = select_fastest_dtype(device) == torch.bfloat16
        return torch.autocast(device.type, torch.bfloat16, enabled=enabled)

    @torch.no_grad()
    def predict_tuples(
        self, vectors: Sequence[Tensor], predicates: Sequence[Sequence[int]] | None = None
    ) -> list[dict[int, RoleTuple]]:
        """Predict each sentence's tuples by predicate index. Detect `predicates` if it is None."""
        tuples: list[dict[int, RoleTuple]] = [{} for _ in vectors]
        device = self.project.weight.device
        for batch in batch_by_length([len(words) for words in vectors], _WORDS_PER_BATCH):
            with self.enable_autocast():
                states, logits = self.encode_words(
                    torch.stack([vectors[index] for index in batch]).to(device, torch.float32)
                )
            locations = (logits > 0).nonzero()
            if predicates is not None:
                provided = [
                    (i, word_index)
                    for i, index in enumerate(batch)
                    for word_index in predicates[index]
                ]
                locations = torch.tensor(provided, device=device).reshape(-1, 2)
            for chunk in locations.split(max(1, _WORDS_PER_BATCH // states.shape[1])):
                if len(chunk):
                    with self.enable_autocast():
                        scores = self.score_tags(states, chunk[:, 0], chunk[:, 1])
                    paths = decode_viterbi(
                        scores.float().cpu().numpy(), chunk[:, 1].tolist(), self.tags
                    )
                    for (i, word_index), path in zip(chunk.tolist(), paths, strict=True):
                        tuples[batch[i]][word_index] = decode_bio_tags(
                            [self.tags[tag] for tag in path]
                        )
        return tuples


def batch_by_length(lengths: Sequence[int], max_words: int) -> Iterator[list[int]]:
    """Yield index batches of equal length. Without padding, tags do not depend on the batch."""
    indices_by_length = defaultdict(list)
    for index, length in enumerate(lengths):
        if length:
            indices_by_length[length].append(index)
    for length, indices in indices_by_length.items():
        batch_size = max(1, max_words // length)
        yield from (
            indices[start : start + batch_size] for start in range(0, len(indices), batch_size)
        )


def decode_viterbi(scores: np.ndarray, predicates: Sequence[int], tags: list[str]) -> np.ndarray:
    """Find the best valid BIO path in each [words, tags] matrix, with `B-V` at the predicate."""
    path_count, length, _ = scores.shape
    rows = np.arange(path_count)
    verb_tag = tags.index("B-V")
    inside_tags = np.array(
        [i for i, tag in enumerate(tags) if tag.startswith("I-")], dtype=np.int64
    )
    begin_tags = np.array([tags.index("B" + tags[i][1:]) for i in inside_tags], dtype=np.int64)
    scores = scores.copy()
    scores[:, :, verb_tag] = scores[rows, predicates] = -np.inf
    scores[rows, predicates, verb_tag] = 0
    path_scores = scores[:, 0]
    path_scores[:, inside_tags] = -np.inf
    backpointers = np.zeros(scores.shape, dtype=np.int64)
    for word in range(1, length):
        backpointers[:, word] = path_scores.argmax(1)[:, None]
        backpointers[:, word, inside_tags] = np.where(
            path_scores[:, inside_tags] > path_scores[:, begin_tags], inside_tags, begin_tags
        )
        path_scores = (
            np.take_along_axis(path_scores, backpointers[:, word], axis=1) + scores[:, word]
        )
    paths = np.empty((path_count, length), dtype=np.int64)
    paths[:, -1] = path_scores.argmax(1)
    for word in range(length - 1, 0, -1):
        paths[:, word - 1] = backpointers[rows, word, paths[:, word]]
    return paths
