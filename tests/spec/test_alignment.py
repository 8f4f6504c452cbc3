import pytest

import weaves as wv
from weaves.spec.hypergraph import canonical, to_hypergraph

SOFTMAX, NEG = wv.softmax("[k]"), wv.elementwise("neg")


@pytest.mark.parametrize(
    ("term", "signature"),
    [
        (wv.einsum("q d, k d -> q k") @ wv.einsum("a b, b v -> a v"), "q d, k d, k v -> q v"),
        (wv.topk("[n] -> [k]") @ SOFTMAX, "n -> k, int<n> k"),
        (wv.dropout(0.5) @ wv.reindex("n -> n r"), "n -> n r"),
        (SOFTMAX * SOFTMAX, "k_1, k_2 -> k_1, k_2"),
        ("k" >> SOFTMAX, "k_1 k_2 -> k_1 k_2"),
        (wv.identity("k_1") * SOFTMAX * SOFTMAX, "k_1, k_2, k_3 -> k_1, k_2, k_3"),
        (wv.reindex("n -> n r") @ wv.embedding("v -> d"), "int<v> n -> n r d"),
        (wv.coordinate("n") @ wv.reindex("n -> r n"), "-> int<n> r n"),
        (wv.identity("a b c") @ wv.einsum("... d, d -> ..."), "a b c, c -> a b"),
        (wv.identity("c") @ wv.softmax("... [d]"), "c -> c"),
        (wv.rearrange("β  x₁→x₁ β"), "β x1 -> x1 β"),
    ],
)
def test_signature(term, signature):
    assert str(term) == signature


def test_equality_ignores_identifiers_and_bracketing_but_not_names():
    assert (SOFTMAX @ SOFTMAX) @ SOFTMAX == SOFTMAX @ (SOFTMAX @ SOFTMAX)
    assert hash("a" >> ("b" >> SOFTMAX)) == hash("a b" >> SOFTMAX)
    assert SOFTMAX != wv.softmax("[j]") and SOFTMAX != wv.softmax("[k]", log=True)


def test_a_pattern_unifies_where_a_signature_does_not():
    trace = wv.einsum("n n ->")
    assert wv.check(wv.identity("a b") @ trace).verdict == "verified"
    rigid = wv.term("a b -> a b")(lambda x: x)
    assert wv.check(rigid @ trace).counterexamples[0].rule == "W-COMPOSE"
    assert wv.check(rigid @ trace, assume=["a == b"]).counterexamples[0].rule == "W-AXIS"
    assert wv.check((rigid @ trace).configure(a=2, b=2)).verdict == "refuted"


def test_two_uses_of_a_signature_align_and_a_signature_can_be_used_on_one_axis():
    rigid = wv.term("a b -> a b")(lambda x: x)
    assert str((rigid * rigid) @ wv.elementwise("add")) == "a b, a b -> a b"
    assert wv.check((rigid * rigid) @ wv.elementwise("add")).verdict == "verified"
    assert wv.check(wv.einsum("n, n -> n") @ wv.reindex("n -> n r", r="n") @ rigid)


def test_interchange_and_swaps_give_one_hypergraph():
    def graph(term):
        return canonical(to_hypergraph(term.canonical))

    f, g, wire = wv.softmax("[3]"), "3" >> NEG, wv.identity("3")
    swap = wv.wires("3, 3", 1, 0)
    assert graph((f * wire) @ (wire * g)) == graph(f * g) == graph(swap @ (g * f) @ swap)
    assert graph(f * g) != graph(g * f)
    assert graph(wv.wires("3", 0, 0) @ (f * (g @ wv.wires("3")))) == graph(f)


def test_a_long_chain_neither_recurses_nor_loses_its_weights():
    layer, chain = wv.linear("d -> d", bias=False), wv.identity("d")
    for _ in range(1050):
        chain = chain @ layer
    assert wv.check(chain).verdict == "verified"
    assert wv.loads(wv.dumps(chain)) == chain
    assert len(chain.expose_weights().dom) == 1051
