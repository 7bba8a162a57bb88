"""Training and scoring of the semantic role labeller."""

import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional

from hgbench.system.progress import log_message
from hgbench.text.encoder import Encoder
from hgbench.text.propbank import AnnotatedSentence, read_propbank
from hgbench.text.roles import RoleTuple, decode_bio_tags
from hgbench.text.tagger import LAYERS, Tagger, batch_by_length

_WORDS_PER_STEP = 300
_MIN_ROLE_COUNT = 10


def train_tagger(directory: Path, output_path: Path, epochs: int = 24) -> dict[str, float]:
    """Train on `train`, keep the epoch that is best on `dev`, and score that one on `test`."""
    torch.manual_seed(0)
    rng = random.Random(0)
    splits = read_propbank(directory)
    encoder = Encoder()
    vectors = {split: encode_sentences(encoder, sentences) for split, sentences in splits.items()}
    train = splits["train"]
    tagger = Tagger(_build_tag_set(train)).to(encoder.device)
    optimiser = torch.optim.AdamW(tagger.parameters(), weight_decay=0.05, fused=True)
    lengths = [len(sentence.words) for sentence in train]
    step_count = epochs * len(list(batch_by_length(lengths, _WORDS_PER_STEP)))
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, 2e-3, total_steps=step_count, pct_start=0.08, cycle_momentum=False
    )
    best_f1 = -1.0
    for epoch in range(1, epochs + 1):
        order = rng.sample(range(len(train)), len(train))
        batches = list(batch_by_length([lengths[index] for index in order], _WORDS_PER_STEP))
        tagger.train()
        for batch in rng.sample(batches, len(batches)):
            indices = [order[i] for i in batch]
            optimiser.zero_grad()
            inputs = torch.stack([vectors["train"][index] for index in indices]).to(encoder.device)
            _compute_loss(tagger, inputs.float(), [train[index] for index in indices]).backward()
            torch.nn.utils.clip_grad_norm_(tagger.parameters(), 2.0)
            optimiser.step()
            schedule.step()
        scores = score_tagger(tagger.eval(), vectors["dev"], splits["dev"])
        log_message(f"Epoch {epoch}, dev: {scores}")
        if scores["span_f1"] > best_f1:
            best_f1 = scores["span_f1"]
            tagger.save(output_path)
    return score_tagger(Tagger.load(output_path), vectors["test"], splits["test"])


def encode_sentences(encoder: Encoder, sentences: Sequence[AnnotatedSentence]) -> list[Tensor]:
    """Compute the tagger's input vectors for each sentence."""
    return [
        vectors.inner
        for start in range(0, len(sentences), 2000)
        for vectors in encoder.encode(
            [sentence.words for sentence in sentences[start : start + 2000]], LAYERS
        )
    ]


def score_tagger(
    tagger: Tagger, vectors: Sequence[Tensor], sentences: Sequence[AnnotatedSentence]
) -> dict[str, float]:
    """Compute F1 scores in percent. An argument is correct if predicate, role and span match."""
    gold = [
        {index: decode_bio_tags(tags) for index, tags in sentence.frames.items()}
        for sentence in sentences
    ]
    with_gold_predicates = tagger.predict_tuples(vectors, [list(frames) for frames in gold])
    end_to_end = tagger.predict_tuples(vectors)
    return {
        "span_f1": _compute_f1(_collect_arguments(with_gold_predicates), _collect_arguments(gold)),
        "predicate_f1": _compute_f1(_collect_predicates(end_to_end), _collect_predicates(gold)),
        "end_to_end_f1": _compute_f1(_collect_arguments(end_to_end), _collect_arguments(gold)),
    }


def _build_tag_set(sentences: Sequence[AnnotatedSentence]) -> list[str]:
    counts = Counter(
        tag[2:]
        for sentence in sentences
        for tags in sentence.frames.values()
        for tag in tags
        if tag[0] == "B"
    )
    roles = sorted(role for role, count in counts.items() if count >= _MIN_ROLE_COUNT)
    return ["O", *(f"{prefix}-{role}" for role in roles for prefix in "BI")]


def _compute_loss(
    tagger: Tagger, vectors: Tensor, sentences: Sequence[AnnotatedSentence]
) -> Tensor:
    tag_indices = {tag: tag_index for tag_index, tag in enumerate(tagger.tags)}
    frames = [
        (sentence_index, word_index, tags)
        for sentence_index, sentence in enumerate(sentences)
        for word_index, tags in sentence.frames.items()
    ]
    sentence_indices, word_indices = (
        torch.tensor([frame[i] for frame in frames], dtype=torch.long, device=vectors.device)
        for i in range(2)
    )
    is_predicate = torch.zeros_like(vectors[:, :, 0])
    is_predicate[sentence_indices, word_indices] = 1
    with tagger.enable_autocast():
        states, logits = tagger.encode_words(vectors)
        loss = functional.binary_cross_entropy_with_logits(logits, is_predicate, reduction="sum")
        if frames:
            y_true = [tag_indices.get(tag, 0) for *_, tags in frames for tag in tags]
            loss = loss + functional.cross_entropy(
                tagger.score_tags(states, sentence_indices, word_indices).flatten(0, 1).float(),
                torch.tensor(y_true, device=vectors.device),
                reduction="sum",
                label_smoothing=0.02,
            )
    return loss / _WORDS_PER_STEP


def _collect_predicates(tuples: Sequence[dict[int, RoleTuple]]) -> set[object]:
    return {
        (sentence_index, word_index)
        for sentence_index, frames in enumerate(tuples)
        for word_index in frames
    }


def _collect_arguments(tuples: Sequence[dict[int, RoleTuple]]) -> set[object]:
    return {
        (sentence_index, word_index, element)
        for sentence_index, frames in enumerate(tuples)
        for word_index, elements in frames.items()
        for element in elements
        if element.role != "V"
    }


def _compute_f1(predicted: set[object], gold: set[object]) -> float:
    return round(200 * len(predicted & gold) / max(1, len(predicted) + len(gold)), 2)
