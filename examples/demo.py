"""Verify, cross-check and run distilgpt2, then show two counterexamples.

It needs only an installed `weaves`. If distilgpt2 cannot be fetched, a small GPT-2 with random
weights takes its place.
"""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

import weaves as wv

PRETRAINED = "distilbert/distilgpt2"
PROMPT = "The quick brown fox"
WRONG_MASK = Path(__file__).parent / "ill_formed" / "mask_on_wrong_axis.py"


def heading(text: str) -> None:
    print(f"\n== {text}\n", flush=True)


def weaves(*arguments: str, expect: int = 0) -> None:
    print(f"$ weaves {shlex.join(arguments)}", flush=True)
    status = subprocess.run([sys.executable, "-m", "weaves", *arguments]).returncode
    if status != expect:
        sys.exit(f"that command's exit status was {status}, but should be {expect}")


def write_small_checkpoint(folder: Path) -> None:
    """Two layers of width 32 that read 1024 characters."""
    import torch
    from safetensors.torch import save_file
    from tokenizers import Tokenizer, decoders, models

    alphabet = {chr(code): number for number, code in enumerate(range(32, 127))}
    tokenizer = Tokenizer(models.BPE(alphabet, []))
    tokenizer.decoder = decoders.Fuse()
    config = {"vocab_size": len(alphabet), "n_embd": 32, "n_head": 4, "n_layer": 2}
    folder.mkdir()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps({"model_type": "gpt2", **config}))
    module = wv.compile(wv.models.pretrained(folder, weights=False))
    generator = torch.Generator().manual_seed(0)
    weights = {
        name: torch.randn(weight.shape, generator=generator) / 2
        for name, weight in module.named_parameters()
    }
    save_file(weights, folder / "model.safetensors")


def choose_checkpoint(scratch: Path) -> str:
    print(f"Loading {PRETRAINED}. The first time, this downloads 350 MB.", flush=True)
    try:
        wv.models.generate(PRETRAINED, PROMPT, tokens=1)  # fetches the tokenizer too
    except wv.models.Unavailable as error:
        print(f"{error}\nUsing a small built-in GPT-2 instead. Its weights are random, so its")
        print("text is noise, but every step is the same.", flush=True)
        write_small_checkpoint(scratch / "small-gpt2")
        return str(scratch / "small-gpt2")
    return PRETRAINED


def main(scratch: Path) -> None:
    checkpoint = choose_checkpoint(scratch)

    heading("1. Verify it, for every batch size and every length up to 1024")
    weaves("check", checkpoint)

    heading("2. Cross-check the PyTorch kernels against the exact semantics, at real size")
    weaves("crosscheck", checkpoint, "--size", "b=2", "--size", "n=32")

    heading("3. Generate text")
    weaves("run", checkpoint, "--prompt", PROMPT)

    heading("4. A counterexample: the same term, without the assumption on its length")
    print(f">>> wv.check(wv.models.pretrained({checkpoint!r}).term)")
    report = wv.check(wv.models.pretrained(checkpoint, weights=False).term)
    print(report.render(), flush=True)
    if report.verdict != "refuted":
        sys.exit(f"the verdict was {report.verdict}, but should be refuted")

    heading("5. A counterexample: a mask broadcast onto the wrong axis")
    weaves("check", os.path.relpath(WRONG_MASK), expect=1)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
