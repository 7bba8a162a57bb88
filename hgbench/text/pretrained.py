"""Load a pretrained tokenizer and model, and reject those that would give meaningless vectors."""

from pathlib import Path
from typing import Any

from hgbench.core.errors import HGBenchError, UnavailableError
from hgbench.text import BERT_REVISION, DEFAULT_ENCODER

_DEFAULT_MAX_LENGTH = 512
_MAX_DECLARED_LENGTH = 10**6
"""A tokenizer without a limit declares a larger `model_max_length`."""


def load_pretrained(name: str) -> tuple[Any, Any]:
    """Return the tokenizer and the model of a hub repository or a directory.

    Of an encoder-decoder model such as T5, only the encoder is returned.
    """
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    options = {
        "revision": BERT_REVISION if name == DEFAULT_ENCODER else "main",
        "trust_remote_code": False,
    }
    try:
        tokenizer = transformers.AutoTokenizer.from_pretrained(
            name, add_prefix_space=True, **options
        )
        model, loading_info = transformers.AutoModel.from_pretrained(
            name, output_loading_info=True, ignore_mismatched_sizes=True, **options
        )
    # A corrupt file raises whatever its reader does; the tokenizers library raises `Exception`.
    except Exception as error:
        hint = (
            f" Without a network, set HGBENCH_BERT to a directory that contains {name}."
            if name == DEFAULT_ENCODER
            else ""
        )
        source = "its directory" if Path(name).is_dir() else "the model hub or a directory"
        raise UnavailableError(
            f"The encoder {name!r} could not be loaded from {source}: {describe_error(error)}{hint}"
        ) from error
    _check_weights(name, loading_info)
    if hasattr(model, "encoder") and hasattr(model, "decoder"):
        model = model.encoder
    _check_tokenizer(name, tokenizer, model)
    return tokenizer, model


def get_max_length(tokenizer: Any, model: Any) -> int:
    """Return the maximum sequence length of `model`, including special tokens."""
    position_count = getattr(model.config, "max_position_embeddings", None) or 0
    embedding = getattr(getattr(model, "embeddings", None), "position_embeddings", None)
    # RoBERTa and its derivatives number positions from `padding_idx + 1`.
    if (padding_index := getattr(embedding, "padding_idx", None)) is not None:
        position_count -= padding_index + 1
    limits = (position_count, tokenizer.model_max_length)
    return int(
        min((n for n in limits if 0 < n < _MAX_DECLARED_LENGTH), default=_DEFAULT_MAX_LENGTH)
    )


def describe_error(error: Exception) -> str:
    """Return the first line of a library's error message."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _check_weights(name: str, loading_info: dict[str, Any]) -> None:
    """Reject weights that were initialised at random, except in modules that are never run."""
    # Releases of transformers report a mismatch as a name, or as a name with the two shapes.
    mismatched = [k if isinstance(k, str) else k[0] for k in loading_info["mismatched_keys"]]
    for keys, problem in (
        (loading_info["missing_keys"], "are not in its files"),
        (mismatched, "have another shape than config.json specifies"),
    ):
        if used_keys := sorted(k for k in keys if not k.startswith(("pooler.", "decoder."))):
            unexpected_key = min(loading_info["unexpected_keys"], default=None)
            hint = f" The files have unused weights such as {unexpected_key!r}."
            raise HGBenchError(
                f"The encoder {name!r} is incomplete: {len(used_keys):,} of its weights, such as "
                f"{used_keys[0]!r}, {problem}.{hint if unexpected_key else ''}"
            )


def _check_tokenizer(name: str, tokenizer: Any, model: Any) -> None:
    if not tokenizer.is_fast:
        raise HGBenchError(
            f"The encoder {name!r} needs a fast tokenizer (tokenizer.json) to map tokens to words."
        )
    token_ids = set(tokenizer.get_vocab().values())
    # Without files, transformers creates the special tokens and at most a word boundary marker.
    if len(token_ids - tokenizer.added_tokens_decoder.keys() - {*tokenizer.all_special_ids}) <= 1:
        raise HGBenchError(
            f"The encoder {name!r} has no tokenizer vocabulary, so every word would be unknown. "
            "Add the tokenizer files with tokenizer.save_pretrained(DIRECTORY)."
        )
    embedding_count = getattr(model.config, "vocab_size", None)
    if embedding_count is not None and max(token_ids) >= embedding_count:
        raise HGBenchError(
            f"The tokenizer of {name!r} has {max(token_ids) + 1:,} token ids, but the model has "
            f"only {embedding_count:,} embeddings. Save the tokenizer that belongs to the model."
        )
