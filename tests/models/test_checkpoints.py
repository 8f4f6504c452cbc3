import json

import pytest
import torch

import weaves as wv
from tests.models.editing import edit_config, edit_tensors, read_tensors, write_tensors
from weaves.spec.errors import BadInput

IDS = torch.randint(257, (3, 24), generator=torch.Generator().manual_seed(0))


def assert_same_logits(folder, reference):
    module = wv.compile(wv.models.pretrained(folder), inference=True)
    with torch.no_grad():
        for ids in (IDS, IDS[:1, :1], IDS[:2, :3]):
            torch.testing.assert_close(module(ids), reference(ids).logits, atol=1e-4, rtol=1e-4)


def refusal(folder):
    with pytest.raises(BadInput) as raised:
        wv.models.pretrained(folder)
    return str(raised.value)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"tie_word_embeddings": False},
        {"n_inner": 7, "layer_norm_epsilon": 0.3, "n_layer": 1, "n_head": 1},
        {"attn_pdrop": 0, "embd_pdrop": 1, "resid_pdrop": 0.5},
        {"shard": "4KB"},
        *(
            {"activation_function": name}
            for name in ("gelu", "gelu_pytorch_tanh", "relu", "silu", "swish")
        ),
    ],
    ids=str,
)
def test_logits_match_transformers(save_tiny_gpt2, tmp_path, options):
    reference = save_tiny_gpt2(tmp_path, **options)
    assert (len(list(tmp_path.glob("*.safetensors"))) > 1) == ("shard" in options)
    assert_same_logits(tmp_path, reference)


def test_keys_may_lack_the_prefix_and_old_buffers_are_passed_over(checkpoint, tiny_gpt2):
    bare = {key.removeprefix("transformer."): t for key, t in read_tensors(checkpoint).items()}
    buffers = {"h.0.attn.bias": torch.ones(1, 1, 24, 24), "h.1.attn.masked_bias": torch.ones(())}
    write_tensors(checkpoint, bare | buffers)
    assert_same_logits(checkpoint, tiny_gpt2[1])


@pytest.mark.parametrize("alone", [False, True])
def test_a_tied_weight_may_be_stored_under_either_name(checkpoint, tiny_gpt2, alone):
    table = read_tensors(checkpoint)["transformer.wte.weight"]
    removed = {"transformer.wte.weight": None} if alone else {}
    edit_tensors(checkpoint, {"lm_head.weight": table, **removed})
    assert_same_logits(checkpoint, tiny_gpt2[1])


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float64])
def test_weights_run_in_float32_or_wider(save_tiny_gpt2, tmp_path, dtype):
    reference = save_tiny_gpt2(tmp_path).to(dtype)
    reference.save_pretrained(tmp_path)
    assert_same_logits(tmp_path, reference.to(torch.promote_types(dtype, torch.float32)))


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"transformer.h.1.ln_2.bias": None}, "`h.1.ln_2.bias` is missing"),
        ({"score.weight": torch.ones(2)}, "`score.weight` is not a weight of this model"),
        ({"transformer.h.2.ln_1.bias": torch.ones(12)}, "`transformer.h.2.ln_1.bias` is not a"),
        (
            {"transformer.h.0.mlp.c_fc.weight": torch.ones(48, 12)},
            "`transformer.h.0.mlp.c_fc.weight` has shape [48, 12], but must have [12, 48]",
        ),
        ({"transformer.ln_f.bias": torch.ones(12, dtype=torch.int8)}, "ln_f.bias` is I8"),
        ({"lm_head.weight": torch.ones(257, 12)}, "differ, but config.json makes them one"),
        ({"ln_f.bias": torch.ones(12)}, "`ln_f.bias` and `transformer.ln_f.bias` differ"),
    ],
)
def test_a_wrong_tensor_is_refused_by_name(checkpoint, changes, words):
    edit_tensors(checkpoint, changes)
    assert words in refusal(checkpoint)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("scale_attn_by_inverse_layer_idx", True),
        ("scale_attn_weights", False),
        ("reorder_and_upcast_attn", True),
        ("add_cross_attention", True),
        ("activation_function", "mish"),
        ("activation_function", ["gelu"]),
        ("pruned_heads", {"0": [1]}),
        ("quantization_config", {"bits": 4}),
        ("auto_map", {"AutoModel": "custom.Model"}),
        ("architectures", ["GPT2ForSequenceClassification"]),
        ("model_type", "mamba"),
        ("model_type", None),
        ("rotary", True),
        ("n_embd", "12"),
        ("n_head", 0),
        ("n_layer", True),
        ("n_layer", 2.5),
        ("vocab_size", 10**30),
        ("hidden_size", 16),
        ("attn_pdrop", 1.5),
        ("layer_norm_epsilon", -1),
        ("tie_word_embeddings", "no"),
        ("eos_token_id", "end"),
    ],
)
def test_a_wrong_option_is_refused_by_name(checkpoint, key, value):
    edit_config(checkpoint, **{key: value})
    message = refusal(checkpoint)
    assert f"`{key}`" in message and str(checkpoint / "config.json") in message


def test_a_misspelt_option_gets_a_suggestion(checkpoint):
    edit_config(checkpoint, n_head=None, n_heads=3)
    assert "did you mean `n_head`?" in refusal(checkpoint)


def test_options_have_their_other_names_and_any_encoding(checkpoint, tiny_gpt2):
    edit_config(
        checkpoint, n_embd=None, hidden_size=12, n_head=3.0, eos_token_id=256.0, max_length=50
    )
    path = checkpoint / "config.json"
    text = json.dumps(json.loads(path.read_text()), indent="\t").replace("\n", "\r\n")
    path.write_bytes(text.encode("utf-8-sig"))
    assert_same_logits(checkpoint, tiny_gpt2[1])


def test_a_huge_claimed_depth_is_refused_without_listing_it(checkpoint):
    edit_config(checkpoint, n_layer=10**15)
    assert refusal(checkpoint).endswith("is missing\n  and more")


@pytest.mark.parametrize(
    ("file", "damage", "words"),
    [
        ("model.safetensors", lambda data: data[:-9], "not a whole safetensors file"),
        ("model.safetensors", lambda data: b"", "not a whole safetensors file"),
        ("model.safetensors", lambda data: b"version https://git-lfs" + b" " * 99, "git lfs pull"),
        ("config.json", lambda data: data[:-9], "config.json"),
        ("config.json", lambda data: b"[]", "expected a JSON object"),
    ],
)
def test_a_damaged_file_is_named(checkpoint, file, damage, words):
    (checkpoint / file).write_bytes(damage((checkpoint / file).read_bytes()))
    message = refusal(checkpoint)
    assert words in message and file in message


def test_pickles_are_never_loaded(checkpoint):
    torch.save(read_tensors(checkpoint), checkpoint / "pytorch_model.bin")
    (checkpoint / "model.safetensors").unlink()
    assert "never loads" in refusal(checkpoint)


@pytest.mark.parametrize(
    ("shard", "words"),
    [
        ("../elsewhere.safetensors", "beside the index"),
        ("weights.bin", "beside the index"),
        ("absent.safetensors", "has no absent.safetensors"),
        ("part.safetensors", "`extra` is listed in part.safetensors, which does not hold it"),
    ],
)
def test_a_wrong_index_is_refused(checkpoint, shard, words):
    places = dict.fromkeys(read_tensors(checkpoint), "part.safetensors") | {"extra": shard}
    (checkpoint / "model.safetensors").rename(checkpoint / "part.safetensors")
    (checkpoint / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    assert words in refusal(checkpoint)


def test_what_is_no_checkpoint_is_refused(checkpoint, tmp_path):
    assert "has no config.json" in refusal(tmp_path)
    assert "give the folder" in refusal(checkpoint / "config.json")
    assert "neither a folder nor a hub id" in refusal(str(tmp_path / "absent"))
    assert "a folder or a hub id" in refusal(None)


def test_a_checkpoint_is_verified_up_to_its_length_and_no_further(checkpoint):
    (checkpoint / "model.safetensors").unlink()
    model = wv.models.pretrained(checkpoint, weights=False)
    assert model.assume == ("n <= 24",) and model.weights is None
    assert wv.check(model).verdict == "verified"
    assert wv.check(model.term).counterexamples[0].sizes == {"b": 1, "n": 25}


def test_heads_that_do_not_divide_the_width_are_refuted(checkpoint):
    (checkpoint / "model.safetensors").unlink()
    edit_config(checkpoint, n_head=5)
    assert wv.check(wv.models.pretrained(checkpoint, weights=False)).verdict == "refuted"


def test_the_library_family_is_verified_only_within_its_limits():
    family = wv.models.library("gpt2")
    assert wv.check(family).verdict == "verified"
    for limit in family.assume:
        others = [other for other in family.assume if other != limit]
        assert wv.check(family.term, assume=others).verdict == "refuted"
    with pytest.raises(BadInput, match="did you mean `gpt2`"):
        wv.models.library("gpt-2")
