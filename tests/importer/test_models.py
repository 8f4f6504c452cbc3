"""Whole models, unmodified: their true limits, and their outputs through the term."""

import pytest
import torch
import transformers as hf
from torch import nn

import weaves as wv
from weaves.importer.program import flattened

SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 24,
}
TOKENS = {"input_ids": "int<50> b n"}
PICTURES = {"pixel_values": "b 3 h w"}
WHISPER = hf.WhisperConfig(
    vocab_size=50,
    num_mel_bins=8,
    d_model=16,
    encoder_layers=1,
    decoder_layers=2,
    encoder_attention_heads=2,
    decoder_attention_heads=2,
    encoder_ffn_dim=8,
    decoder_ffn_dim=8,
    max_source_positions=10,
    max_target_positions=12,
    pad_token_id=0,
    bos_token_id=1,
    eos_token_id=2,
    decoder_start_token_id=1,
)
MODELS = {
    "gpt2": (
        lambda: hf.GPT2LMHeadModel(
            hf.GPT2Config(vocab_size=50, n_positions=20, n_embd=16, n_layer=2, n_head=4)
        ),
        TOKENS,
        "n <= 20",
        [{"b": 2, "n": 20}, {"b": 1, "n": 1}],
        {"b": 1, "n": 21},
    ),
    "llama": (
        lambda: hf.LlamaForCausalLM(hf.LlamaConfig(vocab_size=50, num_key_value_heads=2, **SMALL)),
        TOKENS | {"attention_mask": "int<2> b n"},
        None,
        [{"b": 2, "n": 7}, {"b": 3, "n": 1}],
        None,
    ),
    "bert": (
        lambda: hf.BertModel(hf.BertConfig(vocab_size=50, max_position_embeddings=20, **SMALL)),
        TOKENS,
        "n <= 20",
        [{"b": 2, "n": 20}, {"b": 1, "n": 1}],
        {"b": 1, "n": 21},
    ),
    "t5": (
        lambda: hf.T5ForConditionalGeneration(
            hf.T5Config(vocab_size=50, d_model=16, d_kv=4, d_ff=8, num_layers=2, num_heads=4)
        ),
        TOKENS | {"decoder_input_ids": "int<50> b m"},
        None,
        [{"b": 2, "n": 150, "m": 40}, {"b": 1, "n": 1, "m": 1}],
        None,
    ),
    "vit": (
        lambda: hf.ViTModel(hf.ViTConfig(image_size=8, patch_size=4, **SMALL)),
        PICTURES,
        "h == 8 and w == 8",
        [{"b": 2, "h": 8, "w": 8}],
        {"b": 1, "h": 8, "w": 9},
    ),
    "resnet": (
        lambda: hf.ResNetForImageClassification(
            hf.ResNetConfig(embedding_size=4, hidden_sizes=[8, 16], depths=[1, 2])
        ),
        PICTURES,
        None,
        [{"b": 2, "h": 19, "w": 33}, {"b": 1, "h": 1, "w": 1}],
        None,
    ),
    "whisper": (
        lambda: hf.WhisperForConditionalGeneration(WHISPER),
        {"input_features": "b 8 t", "decoder_input_ids": "int<50> b n"},
        "t == 20 and n <= 12",
        [{"b": 2, "t": 20, "n": 12}, {"b": 1, "t": 20, "n": 1}],
        {"b": 1, "t": 20, "n": 13},
    ),
}


def examples(inputs, sizes):
    made = {}
    for name, text in inputs.items():
        words = text.split()
        shape = [sizes.get(word) or int(word) for word in words if not word.startswith("int")]
        made[name] = (
            torch.randint(int(words[0][4:-1]), shape) if "int" in text else torch.randn(shape)
        )
    if "attention_mask" in made:
        made["attention_mask"][:, 0] = 1  # a row with nothing to attend to is undefined
    return made


@pytest.mark.parametrize("name", MODELS)
def test_transformers_model(name):
    build, inputs, limit, inside, outside = MODELS[name]
    torch.manual_seed(0)
    model = build().eval()
    report = wv.check(model, inputs=inputs)
    assert report.verdict != "unknown" and report.precondition == limit, report
    assume = [limit] if limit else []
    assert wv.check(model, inputs=inputs, assume=assume).verdict == "verified"
    module = wv.compile(wv.from_torch(model, inputs, assume=assume))
    for sizes in inside:
        given = examples(inputs, sizes)
        ours, theirs = flattened(module(*given.values())), flattened(model(**given))
        torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    if outside:
        with pytest.raises((IndexError, RuntimeError, ValueError)):
            model(**examples(inputs, outside))


class UNet(nn.Module):
    def __init__(self, widths=(2, 4, 6, 8, 10)):
        super().__init__()
        pairs = list(zip(widths, widths[1:]))
        self.first = nn.Conv2d(3, widths[0], 3, padding=1)
        self.down = nn.ModuleList(
            nn.Sequential(nn.MaxPool2d(2), self.block(a, b)) for a, b in pairs
        )
        self.up = nn.ModuleList(nn.ConvTranspose2d(b, a, 2, stride=2) for a, b in pairs[::-1])
        self.join = nn.ModuleList(self.block(2 * a, a) for a, _ in pairs[::-1])

    @staticmethod
    def block(a, b):
        return nn.Sequential(
            nn.Conv2d(a, b, 3, padding=1), nn.BatchNorm2d(b), nn.ReLU(inplace=True)
        )

    def forward(self, x):
        skips = [self.first(x)]
        for down in self.down:
            skips.append(down(skips[-1]))
        x = skips.pop()
        for up, join in zip(self.up, self.join):
            x = join(torch.cat([skips.pop(), up(x)], 1))
        return x


def test_a_four_level_unet_needs_multiples_of_sixteen():
    net, inputs = UNet().eval(), {"x": "b 3 h w"}
    report = wv.check(net, inputs=inputs, output="b 2 h w")
    assert report.verdict == "refuted" and report.necessary
    assert report.precondition == "h % 16 == 0 and w % 16 == 0"
    module, x = (
        wv.compile(wv.from_torch(net, inputs, assume=[report.precondition])),
        torch.randn(1, 3, 16, 32),
    )
    torch.testing.assert_close(module(x), net(x))
