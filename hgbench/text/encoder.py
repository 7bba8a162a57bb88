"""Word vectors from one pass of a transformer encoder."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from llvmlite.binding import get_host_cpu_features
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from hgbench.core.errors import HGBenchError
from hgbench.text import DEFAULT_ENCODER
from hgbench.text.pretrained import describe_error, get_max_length, load_pretrained

_TOKENS_PER_CPU_BATCH = 1024
_TOKENS_PER_GPU_BATCH = 16384


class WordVectors(NamedTuple):
    """One sentence's vectors, a row for each word, on the CPU."""

    features: Tensor
    """The last layer, averaged over the word's subword tokens."""
    inner: Tensor
    """The first token's vector in each requested group of layers, concatenated."""


class _Window(NamedTuple):
    sentence_index: int
    token_ids: list[int]
    prefix_length: int
    """The number of special tokens before the first word."""
    word_indices: list[int]


def select_fastest_dtype(device: torch.device) -> torch.dtype:
    """Return bfloat16 if `device` supports it natively. Emulation is slower than float32."""
    if device.type == "cuda":
        has_native_bfloat16 = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_native_bfloat16 = bool(get_host_cpu_features().get("avx512bf16"))
    return torch.bfloat16 if has_native_bfloat16 else torch.float32


def _select_device(name: str | None) -> torch.device:
    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (AssertionError, ImportError, RuntimeError) as error:
        raise HGBenchError(
            f"The device {name!r} is unavailable: {describe_error(error)}"
        ) from error


class Encoder:
    """A BERT-like model from the model hub or a directory."""

    def __init__(self, name: str = DEFAULT_ENCODER, device: str | None = None) -> None:
        self.device = _select_device(device)
        self.tokenizer, model = load_pretrained(name)
        self.model = model.to(self.device, select_fastest_dtype(self.device)).eval()
        special_count = self.tokenizer.num_special_tokens_to_add()
        self._max_token_count = get_max_length(self.tokenizer, model) - special_count
        try:
            with torch.no_grad():
                last_states, _ = self._run_model([[0] * (special_count + 1)], ())
                self.hidden_size: int = last_states.shape[-1]
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError) as error:
            raise HGBenchError(
                f"The encoder {name!r}, a {type(model).__name__}, returns no vectors for token "
                f"ids: {describe_error(error)}"
            ) from error

    @torch.no_grad()
    def encode(
        self, sentences: Sequence[Sequence[str]], layers: Sequence[Sequence[int]] = ()
    ) -> list[WordVectors]:
        """Encode sentences given as words. Each group in `layers` is averaged into `inner`."""
        sums = [torch.zeros(len(words), self.hidden_size) for words in sentences]
        counts = [torch.zeros(len(words)) for words in sentences]
        inner = [
            torch.zeros(len(words), self.hidden_size * len(layers), dtype=torch.bfloat16)
            for words in sentences
        ]
        for batch in self._iterate_batches(self._split_into_windows(sentences)):
            last_states, group_states = self._run_model(
                [window.token_ids for window in batch], layers
            )
            for row, window in enumerate(batch):
                words = torch.tensor(window.word_indices)
                word_tokens = slice(window.prefix_length, window.prefix_length + len(words))
                is_first_token = torch.diff(words, prepend=words[:1] - 1) > 0
                is_first_token &= counts[window.sentence_index][words] == 0
                first_states = group_states[row, word_tokens][is_first_token]
                inner[window.sentence_index][words[is_first_token]] = first_states
                sums[window.sentence_index].index_add_(0, words, last_states[row, word_tokens])
                counts[window.sentence_index].index_add_(0, words, torch.ones(len(words)))
        return [
            WordVectors(vector_sum.div_(token_counts.clamp(min=1)[:, None]), vectors)
            for vector_sum, token_counts, vectors in zip(sums, counts, inner, strict=True)
        ]

    def _split_into_windows(self, sentences: Sequence[Sequence[str]]) -> list[_Window]:
        """Tokenise `sentences`. Those over the model's limit are split instead of truncated."""
        sentence_indices = [index for index, words in enumerate(sentences) if words]
        if not sentence_indices:
            return []
        encoded = self.tokenizer(
            [list(sentences[index]) for index in sentence_indices],
            is_split_into_words=True,
            verbose=False,
        )
        windows = []
        for batch_index, sentence_index in enumerate(sentence_indices):
            input_ids = encoded["input_ids"][batch_index]
            word_indices = encoded.word_ids(batch_index)
            word_tokens = [
                index for index, word_index in enumerate(word_indices) if word_index is not None
            ]
            for start in range(0, len(word_tokens), self._max_token_count):
                indices = word_tokens[start : start + self._max_token_count]
                token_ids = [
                    *input_ids[: word_tokens[0]],
                    *(input_ids[i] for i in indices),
                    *input_ids[word_tokens[-1] + 1 :],
                ]
                window_words = [word_indices[i] for i in indices]
                windows.append(_Window(sentence_index, token_ids, word_tokens[0], window_words))
        return windows

    def _iterate_batches(self, windows: list[_Window]) -> Iterator[list[_Window]]:
        max_tokens = _TOKENS_PER_CPU_BATCH if self.device.type == "cpu" else _TOKENS_PER_GPU_BATCH
        # Longest first also keeps a sentence's windows in order.
        windows = sorted(windows, key=lambda window: -len(window.token_ids))
        start = 0
        while start < len(windows):
            batch_size = max(1, max_tokens // len(windows[start].token_ids))
            yield windows[start : start + batch_size]
            start += batch_size

    def _run_model(
        self, sequences: list[list[int]], layers: Sequence[Sequence[int]]
    ) -> tuple[Tensor, Tensor]:
        # Always pad on the right, so that positions do not depend on the batch.
        rows = [torch.tensor(row) for row in sequences]
        token_ids = pad_sequence(
            rows, batch_first=True, padding_value=self.tokenizer.pad_token_id or 0
        )
        mask = pad_sequence([torch.ones_like(row) for row in rows], batch_first=True)
        output = self.model(
            input_ids=token_ids.to(self.device),
            attention_mask=mask.to(self.device),
            output_hidden_states=bool(layers),
        )
        last_states = output.last_hidden_state
        groups = [torch.stack([output.hidden_states[i] for i in group]).mean(0) for group in layers]
        group_states = torch.cat(groups, dim=-1) if groups else last_states[..., :0]
        return last_states.to("cpu", torch.float32), group_states.to("cpu", torch.bfloat16)
