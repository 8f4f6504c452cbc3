"""`wv.check` on unmodified `transformers` models, against `torch.export` of the same models.

Each sample is a fresh process with one thread and no warm-up, and the two sides take turns. Both
get the published configuration, with zero weights on the CPU, and leave the same axes dynamic.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import time

# The checkpoint, then an example size for each axis. Those that the model fixes are not exported
# as dynamic, since torch.export refuses that; weaves leaves all of them free.
MODELS = {
    "GPT-2": ("openai-community/gpt2", {"b": 2, "n": 8}, ""),
    "Llama": ("HuggingFaceTB/SmolLM2-135M-Instruct", {"b": 2, "n": 8}, ""),
    "BERT": ("google-bert/bert-base-uncased", {"b": 2, "n": 8}, ""),
    "T5": ("google-t5/t5-small", {"b": 2, "n": 8, "m": 5}, ""),
    "ViT": ("google/vit-base-patch16-224", {"b": 2, "h": 224, "w": 224}, "h w"),
    "ResNet": ("microsoft/resnet-50", {"b": 2, "h": 224, "w": 256}, ""),
    "Whisper": ("openai/whisper-tiny", {"b": 2, "t": 3000, "m": 5}, "t"),
}
LLAMA_7B = {
    "hidden_size": 4096,
    "intermediate_size": 11008,
    "num_hidden_layers": 32,
    "num_attention_heads": 32,
    "vocab_size": 32000,
}


def built(name):
    import torch

    from weaves.importer import hub

    model = hub.build(MODELS[name][0])
    for module in model.modules():
        if hasattr(module, "config"):
            module.config.use_cache = False  # torch.export cannot return a cache
    zeros = {key: torch.zeros(p.shape) for key, p in model.named_parameters(remove_duplicate=False)}
    model.load_state_dict(zeros, strict=False, assign=True)
    return model, hub.default_inputs(model)


def time_weaves(name):
    import weaves as wv

    model, inputs = built(name)
    start = time.perf_counter()
    report = wv.check(model, inputs=inputs)
    seconds = time.perf_counter() - start
    limits = [report.precondition] if report.precondition else []
    assert wv.check(model, inputs=inputs, assume=limits).verdict == "verified", report
    return {"seconds": seconds, "verdict": report.verdict, "precondition": report.precondition}


def time_export(name):
    import torch

    model, inputs = built(name)
    _, sizes, fixed = MODELS[name]
    examples, dynamic = {}, {}
    for key, text in inputs.items():
        axes = [word for word in text.split() if not word.startswith("int")]
        shape = [sizes.get(axis) or int(axis) for axis in axes]
        examples[key] = torch.zeros(shape, dtype=torch.long if "int" in text else torch.float32)
        free = (i for i, axis in enumerate(axes) if axis in sizes and axis not in fixed.split())
        dynamic[key] = dict.fromkeys(free, torch.export.Dim.DYNAMIC)
    start = time.perf_counter()
    torch.export.export(model, (), examples, dynamic_shapes=dynamic)
    return {"seconds": time.perf_counter() - start}


def measure_memory(_):
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    import weaves as wv

    with torch.device("meta"):
        model = LlamaForCausalLM(LlamaConfig(**LLAMA_7B)).eval()
    report = wv.check(model, inputs={"input_ids": "int<32000> b n"})
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    return {"parameters": model.num_parameters(), "verdict": report.verdict, "MB": megabytes}


SIDES = {"weaves": time_weaves, "export": time_export, "memory": measure_memory}


def sample(side, name):
    command = [sys.executable, __file__, "--side", side, name]
    environment = {**os.environ, "OMP_NUM_THREADS": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"the {side} side of {name} failed:\n{done.stderr}")
    return json.loads(done.stdout.splitlines()[-1])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=list(MODELS), help=", ".join(MODELS))
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--side", choices=SIDES, help="take one sample, and print it as JSON")
    arguments = parser.parse_args()
    if arguments.side:
        print(json.dumps(SIDES[arguments.side](arguments.models[0])))
        return
    print("| Model | Verdict | Precondition | weaves | torch.export | Ratio |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name in arguments.models:
        rounds = [(sample("weaves", name), sample("export", name)) for _ in range(arguments.rounds)]
        ours, theirs = (statistics.median(s["seconds"] for s in side) for side in zip(*rounds))
        verdict, limit = rounds[0][0]["verdict"], rounds[0][0]["precondition"]
        row = f"{name} | {verdict} | {f'`{limit}`' if limit else 'none'}"
        print(f"| {row} | {ours:.2f} s | {theirs:.2f} s | {theirs / ours:.1f}x |", flush=True)
    large = sample("memory", "Llama")
    print(
        f"\nA Llama of {large['parameters']:,} parameters, on the meta device: "
        f"{large['verdict']}, with a peak of {large['MB']:.0f} MB for the whole process."
    )


if __name__ == "__main__":
    main()
