import pytest

import weaves as wv
from weaves.testing import assert_verified


def test_only_verified_passes_and_a_failure_has_the_whole_report():
    def normalized(x):
        return x / x.sum(1)

    assert_verified(normalized, inputs={"x": "1 n"})
    with pytest.raises(AssertionError) as failure:
        assert_verified(normalized, inputs={"x": "b n"})
    assert str(wv.check(normalized, inputs={"x": "b n"})) in str(failure.value)
    with pytest.raises(AssertionError, match="`unknown`"):
        assert_verified(lambda x: x.new_tensor(x.numpy()), inputs={"x": "3"})
