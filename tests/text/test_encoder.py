"""Encoder directories are read correctly or rejected with the cause."""

import json
from pathlib import Path

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from hgbench import HGBenchError
from hgbench.text import DEFAULT_ENCODER
from hgbench.text.encoder import Encoder
from hgbench.text.pipeline import Parser, semantic_graphs

TOKENS = ["<s>", "<pad>", "</s>", "<unk>", "cats", "chase", "mice", "dogs", "sleep"]
SENTENCE = ["cats", "chase", "mice"]
WEIGHTS_PATH = Path("model/model.safetensors")


def save_encoder(model_type="bert", template="<s> $A </s>", vocab_size=9, **tokenizer_options):
    """Save a tiny random model and its tokenizer in the directory `model`."""
    torch.manual_seed(0)
    options = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
    if model_type != "t5":
        options |= {"intermediate_size": 8, "max_position_embeddings": 18}
    config = transformers.AutoConfig.for_model(model_type, vocab_size=vocab_size, **options)
    create_model = (
        transformers.T5EncoderModel if model_type == "t5" else transformers.AutoModel.from_config
    )
    create_model(config).save_pretrained("model")
    backend = Tokenizer(models.WordLevel({t: i for i, t in enumerate(TOKENS)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    backend.post_processor = processors.TemplateProcessing(
        single=template, special_tokens=[("<s>", 0), ("</s>", 2)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, **{"pad_token": "<pad>", "unk_token": "<unk>"} | tokenizer_options
    ).save_pretrained("model")


@pytest.fixture(autouse=True)
def _use_float32(monkeypatch):
    monkeypatch.setattr("hgbench.text.encoder.select_fastest_dtype", lambda device: torch.float32)


@pytest.mark.parametrize(
    ("options", "token_ids"),
    [
        ({"template": "$A </s>"}, [4, 5, 6, 2]),
        ({"template": "<s> <s> $A"}, [0, 0, 4, 5, 6]),
        ({"padding_side": "left"}, [0, 4, 5, 6, 2]),
        ({"model_type": "gpt2", "template": "$A", "pad_token": None}, [4, 5, 6]),
        ({"model_type": "t5", "template": "$A </s>"}, [4, 5, 6, 2]),
    ],
)
def test_batched_word_vectors_equal_unbatched_model_output(options, token_ids):
    save_encoder(**options)
    is_t5 = options.get("model_type") == "t5"
    model = (transformers.T5EncoderModel if is_t5 else transformers.AutoModel).from_pretrained(
        "model"
    )
    states = model(input_ids=torch.tensor([token_ids])).last_hidden_state[0]
    start = token_ids.index(TOKENS.index("cats"))
    actual = Encoder("model", "cpu").encode([SENTENCE, SENTENCE * 3])[0].features
    torch.testing.assert_close(actual, states[start : start + 3])


def test_roberta_window_excludes_position_offset():
    save_encoder("roberta")
    long, first_window = Encoder("model", "cpu").encode([SENTENCE * 10, (SENTENCE * 10)[:14]])
    torch.testing.assert_close(long.features[:14], first_window.features)


def test_missing_tokenizer_is_rejected():
    save_encoder()
    for path in Path("model").glob("*token*"):
        path.unlink()
    with pytest.raises(HGBenchError, match=r"no tokenizer vocabulary|could not be loaded"):
        Encoder("model", "cpu")


def test_renamed_weights_are_rejected():
    save_encoder()
    weights = {f"module.{name}": value for name, value in load_file(WEIGHTS_PATH).items()}
    save_file(
        {name: value.clone() for name, value in weights.items()}, WEIGHTS_PATH, {"format": "pt"}
    )
    with pytest.raises(HGBenchError, match=r"not in its files.*'module\."):
        Encoder("model", "cpu")


def test_mismatched_shapes_are_rejected():
    save_encoder()
    path = Path("model/config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"intermediate_size": 16}))
    with pytest.raises(HGBenchError, match="another shape"):
        Encoder("model", "cpu")


def test_truncated_weights_are_rejected():
    save_encoder()
    WEIGHTS_PATH.write_bytes(WEIGHTS_PATH.read_bytes()[:-100])
    with pytest.raises(HGBenchError, match="could not be loaded from its directory"):
        Encoder("model", "cpu")


def test_tokenizer_larger_than_embedding_table_is_rejected():
    save_encoder(vocab_size=6)
    with pytest.raises(HGBenchError, match="9 token ids, but the model has only 6"):
        Encoder("model", "cpu")


def test_unknown_device_is_rejected():
    with pytest.raises(HGBenchError, match="device 'gpu' is unavailable"):
        Encoder("model", "gpu")


def test_tagger_rejects_another_model_as_bert(monkeypatch):
    save_encoder()
    monkeypatch.setenv("HGBENCH_BERT", "model")
    with pytest.raises(HGBenchError, match="The tagger needs the weights of"):
        semantic_graphs([("cats", "dogs sleep")], Parser(device="cpu"))


def test_default_encoder_is_requested_at_a_commit(monkeypatch):
    save_encoder()
    revisions = []
    for auto_class in (transformers.AutoTokenizer, transformers.AutoModel):

        def load_local(name, revision=None, load=auto_class.from_pretrained, **options):
            revisions.append(revision)
            return load("model", **options)

        monkeypatch.setattr(auto_class, "from_pretrained", load_local)
    Encoder(DEFAULT_ENCODER, "cpu")
    assert revisions == ["86b5e0934494bd15c9632b12f734a8a67f723594"] * 2
