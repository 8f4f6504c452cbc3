import json
import math

import pytest
import torch
from tokenizers import Tokenizer

import weaves as wv
from tests.models.editing import edit_config, edit_tensors
from weaves.spec.errors import BadInput


def encoded(folder, text):
    return torch.tensor([Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids])


def greedy(reference, ids, count, **options):
    whole = reference.generate(ids, max_new_tokens=count, do_sample=False, **options)
    return tuple(whole[0, ids.shape[1] :].tolist())


def test_greedy_tokens_match_transformers(tiny_gpt2):
    folder, reference = tiny_gpt2
    steps = []
    generation = wv.models.generate(folder, "Hé", progress=lambda *step: steps.append(step))
    assert generation.tokens == greedy(reference, encoded(folder, "Hé"), 20)
    assert generation.stop == "tokens"
    assert steps == [("generating", done, 20) for done in range(1, 21)]


def test_it_stops_at_the_end_of_text(checkpoint, tiny_gpt2):
    ids = encoded(checkpoint, "Hé")
    end = greedy(tiny_gpt2[1], ids, 5)[-1]
    edit_config(checkpoint, eos_token_id=[end, 256])
    generation = wv.models.generate(checkpoint, "Hé")
    assert generation.tokens == greedy(tiny_gpt2[1], ids, 20, eos_token_id=end)
    assert generation.stop == "end of text"


@pytest.mark.parametrize(("length", "count"), [(21, 4), (24, 1)])
def test_it_stops_when_the_context_is_full(checkpoint, length, count):
    generation = wv.models.generate(checkpoint, "a" * length)
    assert (len(generation.tokens), generation.stop) == (count, "context")


def test_sampling_follows_the_seed_and_the_temperature(checkpoint, tiny_gpt2):
    folder, reference = checkpoint, tiny_gpt2[1]
    edit_config(folder, eos_token_id=[])
    ids, generator = encoded(folder, "ab"), torch.Generator().manual_seed(7)
    for _ in range(8):
        chances = (reference(ids).logits[0, -1].double() / 1.7).softmax(0)
        ids = torch.cat([ids, torch.multinomial(chances, 1, generator=generator)[None]], 1)

    def sampled(**options):
        return wv.models.generate(folder, "ab", tokens=8, **options).tokens

    assert sampled(temperature=1.7, seed=7) == tuple(ids[0, 2:].tolist())
    assert sampled(temperature=1.7, seed=8) != tuple(ids[0, 2:].tolist())
    assert sampled(temperature=1e-300) == sampled()


@pytest.mark.parametrize(
    ("prompt", "options", "words"),
    [
        ("", {}, "the prompt is empty"),
        ("a" * 25, {}, "has 25 tokens, but .* reads at most 24"),
        ("a\udcff", {}, "not valid UTF-8, at character 2"),
        (["a"], {}, "must be text"),
        ("a", {"tokens": 0}, "positive integer"),
        ("a", {"temperature": -1}, "temperature"),
        ("a", {"temperature": math.nan}, "temperature"),
        ("a", {"seed": 2**70}, "seed"),
        ("a", {"device": "abacus"}, "abacus"),
    ],
)
def test_bad_arguments_are_refused(tiny_gpt2, prompt, options, words):
    with pytest.raises(BadInput, match=words):
        wv.models.generate(tiny_gpt2[0], prompt, **options)


def test_undefined_logits_give_no_text(checkpoint):
    edit_tensors(checkpoint, {"transformer.ln_f.bias": torch.full((12,), math.nan)})
    with pytest.raises(BadInput, match="not finite"):
        wv.models.generate(checkpoint, "a")


def test_a_tokenizer_saved_with_truncation_does_not_cut_the_prompt(checkpoint):
    expected = wv.models.generate(checkpoint, "abcdef", tokens=5)
    tokenizer = Tokenizer.from_file(str(checkpoint / "tokenizer.json"))
    tokenizer.enable_truncation(2)
    tokenizer.enable_padding(length=30)
    tokenizer.save(str(checkpoint / "tokenizer.json"))
    assert wv.models.generate(checkpoint, "abcdef", tokens=5) == expected


def test_the_older_tokenizer_files_give_the_same_text(checkpoint):
    prompt = "a é<|endoftext|>b"
    expected = wv.models.generate(checkpoint, prompt, tokens=5)
    vocabulary = json.loads((checkpoint / "tokenizer.json").read_text("utf-8"))["model"]["vocab"]
    (checkpoint / "tokenizer.json").write_text("{}")
    with pytest.raises(BadInput, match="tokenizer.json: not a tokenizer"):
        wv.models.generate(checkpoint, prompt)
    (checkpoint / "tokenizer.json").unlink()
    with pytest.raises(BadInput, match="has no tokenizer.json"):
        wv.models.generate(checkpoint, prompt)
    (checkpoint / "vocab.json").write_text(json.dumps(vocabulary))
    (checkpoint / "merges.txt").write_text("#version: 0.2\n")
    assert wv.models.generate(checkpoint, prompt, tokens=5) == expected


def test_a_tokenizer_larger_than_the_model_is_refused(save_tiny_gpt2, tmp_path):
    save_tiny_gpt2(tmp_path, vocab_size=30)
    with pytest.raises(BadInput, match="only 30 tokens"):
        wv.models.generate(tmp_path, "z")
