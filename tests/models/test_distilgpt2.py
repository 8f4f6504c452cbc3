"""The real checkpoint, against `transformers`."""

import pytest
import torch
from transformers import AutoTokenizer, GPT2LMHeadModel

import weaves as wv


@pytest.fixture(scope="module")
def reference(distilgpt2):
    return GPT2LMHeadModel.from_pretrained(
        distilgpt2, dtype=torch.float32, attn_implementation="eager", local_files_only=True
    ).eval()


def test_it_is_verified_up_to_length_1024_and_refuted_at_1025(distilgpt2):
    model = wv.models.pretrained(distilgpt2, weights=False)
    assert model.assume == ("n <= 1024",)
    assert wv.check(model).verdict == "verified"
    assert [c.sizes for c in wv.check(model.term).counterexamples] == [{"b": 1, "n": 1025}]


def test_logits_are_within_a_thousandth(distilgpt2, reference):
    module = wv.compile(wv.models.pretrained(distilgpt2), inference=True)
    generator = torch.Generator().manual_seed(0)
    for shape in [(1, 1), (3, 12), (1, 1024)]:
        ids = torch.randint(50257, shape, generator=generator)
        with torch.no_grad():
            logits, expected = module(ids), reference(ids).logits
        assert (logits.dtype, logits.shape) == (torch.float32, expected.shape)
        difference = float((logits - expected).abs().max())
        print(f"largest difference at {shape}: {difference:.1e}")
        assert difference <= 1e-3


def test_greedy_generation_gives_the_same_20_tokens(distilgpt2, reference):
    prompt = "The capital of France is"
    tokenizer = AutoTokenizer.from_pretrained(distilgpt2, local_files_only=True)
    given = tokenizer(prompt, return_tensors="pt")
    whole = reference.generate(**given, max_new_tokens=20, do_sample=False)[0]
    generation = wv.models.generate(distilgpt2, prompt)
    assert len(generation.tokens) == 20
    assert generation.tokens == tuple(whole[-20:].tolist())
    assert prompt + generation.text == tokenizer.decode(whole)
