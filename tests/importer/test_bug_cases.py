"""Mistakes from public bug reports, restated in `bug_cases/`.

Their labels are model-labelled, and were confirmed by running PyTorch. `FAILS_AT` is one smallest
failing assignment, and `PASSES_AT` one at which a test would have missed the mistake.
"""

import linecache
import runpy
from pathlib import Path

import pytest

import weaves as wv

FOLDER = Path(__file__).with_name("bug_cases")
FAULTY_LINE = {
    "action_lookup_all_rows": "values[:, action]",
    "batchnorm_after_global_pool": "batch_norm",
    "chunk_gives_fewer_pieces": "shards[i]",
    "conv_longer_than_clip": "conv1d(clip",
    "cross_entropy_class_axis_last": "cross_entropy",
    "flatten_spills_into_batch": "linear(",
    "gqa_keys_tiled": "k.repeat(",
    "heads_do_not_divide_width": "reshape",
    "inplace_broadcast_on_grey_image": "sub_",
    "key_mask_on_query_axis": "masked_fill",
    "kv_cache_square_mask": "masked_fill",
    "norm_without_keepdim": "stack /",
    "position_table_too_short": "x + table",
    "resize_by_float_ratio": "large +",
    "rotary_odd_width": "torch.stack",
    "rotary_partial_width": "re * c",
    "squared_error_column_vs_flat": "pred - y",
    "squeeze_drops_batch": "linear(",
    "top_five_of_fewer_classes": "topk",
    "unet_skip_odd_size": "torch.cat",
    "unpad_with_negative_zero": ":-extra",
    "view_after_transposed_compare": "view(-1)",
    "view_in_place_of_transpose": "view",
    "window_partition_remainder": "reshape(b, h // 4",
}
CASES = pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.py")))


def checked(name, function, assume):
    case = runpy.run_path(str(FOLDER / f"{name}.py"))
    options = {"inputs": case["INPUTS"], "output": case["OUTPUT"], "assume": case[assume]}
    return case, options, wv.check(case[function], **options)


@CASES
def test_the_mistake_is_refuted_at_its_line_and_smallest_sizes(name):
    case, options, report = checked(name, "buggy", "ASSUME")
    assert report.verdict == "refuted"
    fault = report.counterexamples[0]
    assert sum(fault.sizes.values()) == sum(case["FAILS_AT"].values())
    assert FAULTY_LINE[name] in linecache.getline(fault.origin.file, fault.origin.line)
    if report.precondition:
        options["assume"] = [*options["assume"], report.precondition]
        assert wv.check(case["buggy"], **options).verdict == "verified"


@CASES
def test_the_fix_is_verified(name):
    assert checked(name, "fixed", "FIXED_ASSUME")[2].verdict == "verified"
