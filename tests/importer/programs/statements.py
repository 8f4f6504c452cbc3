"""The statements that random programs are made of, by family.

In a template `{x}` is a recent real tensor, `{y}` and `{z}` are any, and `{v}` is the result. `{d}`
and `{e}` are dimensions of `{x}`, and `{f}` is one of `{y}`. `{n}` and `{m}` are the sizes of `{x}`
along `{d}` and `{e}`, and `{s}` is any size or small number. `{k}` and `{j}` are from 1 to 3, `{p}`
is 0 or 1, `{i}` is an index, `{at}` a subscript, `{order}` a permutation, `{keep}` a boolean, and
`{ids}` the integer input. A template with no `{v}` is an expression for it.
"""

FAMILIES = {
    "elementwise": [
        "{x}.relu()", "torch.tanh({x})", "{x} * 2 - 1", "{x}.abs().sqrt()", "F.gelu({x})",
        "{x}.clamp(-0.5, 0.7)", "{x} / ({n} + 1)", "{x} * {x}.sigmoid()", "{x}.clone()",
        "({x} > 0.31).float()", "{x}.contiguous()", "torch.zeros_like({x}) + {s}",
        "{x}.masked_fill({x} < -0.31, 2.0)", "{x}.softmax({d})", "{x}.cumsum({d})",
        "F.layer_norm({x}, {x}.shape[-1:])", "F.normalize({x}, dim={d})", "{x}.tril({i})",
        "F.dropout({x}, 0.5, training=False)", "{x} * {n} ** -0.5",
    ],
    "view": [
        "{x}.transpose({d}, {e})", "{x}.transpose({d}, {e})", "{x}.permute({order})", "{x}.mT",
        "{x}.unsqueeze({d})", "{x}.squeeze()", "{x}.squeeze({d})", "{x}.movedim({d}, {e})",
        "{x}.unfold({d}, {k}, {j})", "{x}.diagonal({i}, {d}, {e})", "{x}.flip({d})",
        "{x}.roll({i}, {d})", "{x}.t()", "{x}[..., None]", "{x}.detach()",
        "{x}.as_strided(({n}, {k}), ({j}, 1))",
    ],
    "reshape": [
        "{x}.reshape(-1)", "{x}.view(-1)", "{x}.flatten({d})", "{x}.flatten(0, {d})",
        "{x}.reshape({n}, -1)", "{x}.view(-1, {n})", "{x}.view({n}, -1)", "{x}.reshape(-1, {s})",
        "{x}.reshape({m}, {n}, -1)", "{x}.unflatten({d}, ({k}, -1))", "{x}.reshape_as({y})",
        "{x}.view(*{x}.shape[:-1], {k}, {x}.shape[-1] // {k})", "{x}.contiguous().view({n}, -1)",
        "{x}.view({x}.shape)", "{x}.flatten().view({x}.shape)", "{x}.view(*{x}.shape, 1)",
        "{x}.repeat_interleave({k}, {d})", "{x}.repeat({k}, *[1] * ({x}.dim() - 1))",
        "{x}.tile(({k},))", "F.pixel_unshuffle({x}, 2)",
    ],
    "broadcast": [
        "{x} + {y}", "{x} * {y}", "{x} - {y}", "torch.maximum({x}, {y})", "{x}.expand_as({y})",
        "torch.where({x} > 0.31, {y}, {z})", "{x} - {x}.mean({d}, keepdim=True)",
        "{x} - {x}.amax({d})", "{x}.unsqueeze({d}) * {y}", "{x}.expand({s}, *{x}.shape)",
        "{x}.masked_fill({y} > 0.31, 0.0)", "{x} + torch.arange({s})", "{x} * torch.ones({s}, 1)",
        "{x}.unsqueeze(-1).expand(*{x}.shape, {s})", "F.mse_loss({x}, {y})",
        "{x} + torch.arange({x}.shape[-1])", "{x}.unsqueeze({d}) - {x}.unsqueeze({e})",
    ],
    "reduction": [
        "{x}.sum({d}, keepdim={keep})", "{x}.mean({d}, keepdim={keep})", "{x}.sum()",
        "{x}.amax({d}, keepdim={keep})", "{x}.min({d}).values", "{x}.sum(({d}, {e}))",
        "{x}.logsumexp({d})", "{x}.var({d}, unbiased=False)", "{x}.topk({k}, {d}).values",
        "{x}.sort({d}).values", "{x}.norm(dim={d})", "{x}.max()",
    ],
    "product": [
        "{x} @ {y}", "{x} @ {y}.transpose(-1, -2)", "{x} @ {x}.transpose(-1, -2)",
        "F.linear({x}, {y})", "F.linear({x}, ramp({k}, {j} + 1))", "torch.bmm({x}, {y})",
        "{x} @ torch.ones({x}.shape[-1], {s})", "torch.einsum('...i,...i->...', {x}, {y})",
        "torch.einsum('ij,kj->ik', {x}, {y})", "torch.tensordot({x}, {y}, ([{d}], [{f}]))",
        "torch.outer({x}, {y})", "F.scaled_dot_product_attention({x}, {y}, {y})",
    ],
    "index": [
        "{x}[{at}]", "{x}[{at}]", "{x}[{at}]", "{x}[{at}]", "{x}.select({d}, {i})",
        "{x}.narrow({d}, {p}, {s})", "{x}.narrow({d}, 0, {n} // 2)", "{x}[{ids}]",
        "{x}.index_select({d}, torch.arange({s}))", "{x}[torch.arange({s})]", "{x}[[0, {i}]]",
        "{x}.gather({d}, {x}.argmax({d}, keepdim=True))", "F.embedding({ids}, {x})",
        "{x}.index_select({d}, {ids}.flatten())", "{x}[..., {ids}]",
        "{x}.index_select({d}, torch.arange({n}) // 2)", "F.cross_entropy({x}, {ids})",
    ],
    "join": [
        "torch.cat([{x}, {y}], {d})", "torch.cat([{x}, {x} * 2], {d})", "torch.stack([{x}, {y}])",
        "torch.stack([{x}, -{x}], {d})", "{x}.chunk({k}, {d})[{p}]", "{x}.chunk({k}, {d})[-1]",
        "{v}, _ = {x}.chunk(2, {d})", "_, {v} = {x}.split([{k}, {n} - {k}], {d})",
        "torch.cat({x}.chunk(2, {d})[::-1], {e})", "F.pad({x}, ({p}, {i}))",
        "F.pad({x}, (0, -{x}.shape[-1] % {k}))", "F.pad({x}, ({p}, {k}), mode='reflect')",
        "torch.cat([{x}[{at}], {x}], {d})",
    ],
    "window": [
        "F.conv1d({x}, ramp(2, {c1}, {k}), stride={j}, padding={p})",
        "F.conv1d({x}.unsqueeze(-2), ramp(2, 1, {k}), dilation={j}, padding='same')",
        "F.conv1d({x}, torch.ones(2, {x}.shape[-2], {k}), padding={k} // 2)",
        "F.conv2d({x}, ramp(2, {c2}, {k}, {k}), stride={j}, padding={p})",
        "F.conv2d({x}.unsqueeze(-3), ramp(2, 1, 3, 3), stride={j}, padding=1)",
        "F.conv_transpose1d({x}.unsqueeze(-2), ramp(1, 2, {k}), stride={j}, padding={p})",
        "F.conv1d({x}, {y})", "F.max_pool1d({x}, {k}, {j}, ceil_mode={keep})",
        "F.avg_pool1d({x}, 3, {j}, 1)", "F.max_pool2d({x}, {k})", "F.adaptive_avg_pool1d({x}, 1)",
        "F.avg_pool2d({x}, 2, padding={p}, ceil_mode={keep})", "F.interpolate({x}, scale_factor=2)",
    ],
    "write": [
        "{x}[{at}] = 0.5", "{x}.mul_(2)", "{x}[{at}] += 1", "{x}.relu_()",
        "{v} = {x}.clone(); {v}[{at}] = -1.0", "{x}.select({d}, {i}).zero_()",
        "{x}.transpose({d}, {e})[0].fill_(3)", "{x}.masked_fill_({x} > 0.31, 0.25)",
        "{x}[{x} < -0.31] = 1.5",
    ],
    "broadcasting write": [
        "{x}[{at}] = {y}", "{x} += {y}", "{x}.copy_({y})", "{x}[{at}] = {y}[{at}] * 2",
        "{v} = torch.zeros({s}, *{x}.shape); {v}[{i}] = {x}",
    ],
}  # fmt: skip

PAIRING = {"reshape", "broadcast", "broadcasting write"}
"""The families that reshape or broadcast."""

TESTS = [
    "{n} > {k}", "{n} == 1", "{n} % 2 == 0", "{n} == {m}", "{n} < {s}", "{x}.numel() > 6",
    "{n} >= 2 and {m} >= 2", "{x}.dim() > 1", "{n} // 2 == 1",
]  # fmt: skip

SUBSCRIPTS = [
    ":", ":", ":", "{i}", "0", "-1", "1:", ":-1", "::2", "1::{k}", ":{k}", "-{k}:", ":{s}", "{s}:",
    ":{n} // 2", "None", "{i}:{k}",
]  # fmt: skip
