import json

import pytest
import torch
import transformers

import weaves as wv
from weaves.importer import hub

SMALL = dict(hidden_size=8, num_hidden_layers=1, num_attention_heads=2, intermediate_size=8)
CONFIGS = {
    "BertForMaskedLM": dict(SMALL, vocab_size=11, max_position_embeddings=6),
    "T5ForConditionalGeneration": dict(vocab_size=11, d_model=8, d_kv=4, d_ff=8, num_layers=1),
    "ViTForImageClassification": dict(SMALL, image_size=8, patch_size=4, num_channels=2),
    "WhisperModel": dict(d_model=12, encoder_layers=1, decoder_layers=1, num_mel_bins=5),
}


def saved(folder, title, **changes):
    config = getattr(transformers, title).config_class(**CONFIGS[title], architectures=[title])
    (folder / "config.json").write_text(json.dumps(config.to_dict() | changes))
    return folder


@pytest.mark.parametrize(
    ("title", "inputs"),
    [
        ("BertForMaskedLM", {"input_ids": "int<11> b n"}),
        (
            "T5ForConditionalGeneration",
            {"input_ids": "int<11> b n", "decoder_input_ids": "int<11> b m"},
        ),
        ("ViTForImageClassification", {"pixel_values": "b 2 h w"}),
        ("WhisperModel", {"input_features": "b 5 t", "decoder_input_ids": "int<51865> b m"}),
    ],
)
def test_a_model_has_the_real_ones_shapes_and_buffers_but_no_weights(tmp_path, title, inputs):
    model = hub.build(saved(tmp_path, title))
    real = getattr(transformers, title)(transformers.AutoConfig.from_pretrained(tmp_path))
    assert type(model) is type(real) and not model.training
    assert hub.default_inputs(model) == inputs
    assert all(p.is_meta for p in model.parameters())
    assert not any(p.is_meta for p in real.parameters())
    shapes = [{name: p.shape for name, p in m.named_parameters()} for m in (model, real)]
    assert shapes[0] == shapes[1]
    torch.testing.assert_close(dict(model.named_buffers()), dict(real.named_buffers()))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}}, "never runs"),
        ({"architectures": ["Mine"], "auto_map": {"AutoModel": "mine.Mine"}}, "never runs"),
        ({"model_type": None}, "has no `model_type`"),
        ({"num_attention_heads": 3}, "cannot build"),
    ],
)
def test_a_checkpoints_own_code_never_runs(tmp_path, changes, words):
    (tmp_path / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    with pytest.raises(wv.BadInput, match=words):
        hub.build(saved(tmp_path, "BertForMaskedLM", **changes))
    assert not (tmp_path / "ran").exists()


def test_the_command_finds_the_limit_of_the_position_table(cli, tmp_path):
    target = f"hf:{saved(tmp_path, 'BertForMaskedLM')}"
    assert cli("check", target, "--json").json["precondition"] == "n <= 6"
    longer = ["--init", "max_position_embeddings=9", "--input", "attention_mask=int<2> b n"]
    assert cli("check", target, "--assume", "n <= 9", *longer).status == 0
    assert "did you mean `hidden_size`?" in cli("check", target, "--init", "hiden_size=4").err
