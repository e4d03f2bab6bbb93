"""What Python hands to C: arrays of the wrong type or size, and input that changes meanwhile."""

from fractions import Fraction

import numpy as np
import pytest

import fastcrf
from fastcrf._native import isa
from fastcrf._native.chain import operations, short_step
from fastcrf._native.encoding import sums
from fastcrf.chain.batch import Batch
from fastcrf.encoding.examples import Features, Tokens
from tests.crfsuite_case import ALGORITHMS
from tests.processes import output

TOKENS = Tokens(np.int64([0, 1, 3]), np.int32([1, 0, 1]), np.float64([1, 2, 3]))
FEATURES = Features(np.int64([0, 1, 3]), np.uint16([1, 0, 1]), 2)
WEIGHTS = np.float64([10, 20, 30])


def score(tokens=TOKENS, features=FEATURES, weights=WEIGHTS, out=None):
    out = np.zeros((2, 2)) if out is None else out
    sums.score_tokens(tokens, features, weights, out)
    return out.tolist()


def test_arrays_of_the_right_types_are_read():
    assert score() == [[20, 30], [3 * 20, 2 * 10 + 3 * 30]]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"weights": np.float32(WEIGHTS)}, ValueError, "dtype mismatch"),
        ({"weights": np.int64(WEIGHTS)}, ValueError, "dtype mismatch"),
        ({"weights": WEIGHTS[:2]}, ValueError, "at least 3 items, got 2"),
        ({"weights": WEIGHTS.repeat(2)[::2]}, ValueError, "contiguous"),
        ({"out": np.zeros((2, 1))}, ValueError, "at least 2 items, got 1"),
        ({"out": np.zeros((3, 2))}, ValueError, "at least 4 items, got 3"),
        ({"out": np.frombuffer(bytes(32)).reshape(2, 2)}, ValueError, "read-only"),
        ({"tokens": TOKENS._replace(attributes=np.int64([1, 0, 1]))}, TypeError, "int64 is of"),
        ({"tokens": TOKENS._replace(bounds=np.int32(TOKENS.bounds))}, TypeError, "int32 is of"),
        ({"tokens": TOKENS._replace(values=np.ones(3, np.int64))}, TypeError, "int64 is of"),
        (
            {"tokens": TOKENS._replace(values=np.ones(3, np.dtype(float).newbyteorder()))},
            TypeError,
            "f8",
        ),
        ({"tokens": TOKENS._replace(values=np.ones(6)[::2])}, ValueError, "contiguous"),
        ({"tokens": TOKENS._replace(values=np.ones(2))}, ValueError, "at least 3 items"),
        ({"features": FEATURES._replace(tags=np.uint16([1]))}, ValueError, "at least 3 items"),
    ],
)
def test_an_array_that_c_would_misread_is_refused(change, error, message):
    with pytest.raises(error, match=message):
        score(**change)


def test_a_call_checks_its_arrays_against_each_other():
    chain = fastcrf.LinearChain(np.zeros((3, 3)))._prepared
    batch = Batch(np.zeros((2, 4, 3)), 3, None, None)
    with pytest.raises(ValueError, match="at least 8 items, got 7"):
        operations.viterbi(operations.Call(chain, batch, 0, 2), np.zeros(2), np.zeros(7, np.int64))
    with pytest.raises(ValueError, match="read-only"):
        operations.entropy(operations.Call(chain, batch, 0, 2), np.frombuffer(bytes(16)))


def test_fits_are_the_same_where_the_default_integer_has_32_bits():
    """As on Windows with NumPy 1.26. On a 32-bit system, NumPy's indices have too."""
    code = f"""
    import numpy as np, fastcrf
    from tests.samples import clusters, tagged

    def fits():
        for X, y in [tagged(20), clusters(20)]:
            for algorithm in {ALGORITHMS}:
                first = fastcrf.train(X, y, algorithm=algorithm, max_iterations=3)
                partial = [[None, *labels[1:]] for labels in y]
                model = fastcrf.train(X, partial, warm_start=first, X_dev=X, y_dev=y, c1=0.1)
                yield model.state_features, model.predict(X), model.predict_nbest(X, 2)

    def narrowed(make, dtype_position):
        def call(*arguments, **options):
            array = make(*arguments, **options)
            is_default = len(arguments) <= dtype_position and "dtype" not in options
            is_default &= make is not array_of or isinstance(arguments[0], list)
            return array.astype(np.int32) if is_default and array.dtype == np.int64 else array
        return call

    expected, array_of = list(fits()), np.array
    np.arange, np.full = narrowed(np.arange, 3), narrowed(np.full, 2)
    np.array, np.flatnonzero = narrowed(np.array, 1), narrowed(np.flatnonzero, 1)
    print(np.arange(1).itemsize, list(fits()) == expected)
    """
    assert output(code) == "4 True"


def test_a_nested_dict_outlives_its_replacement():
    """Python code runs while a value is converted, and another thread could do the same then."""
    code = """
    import fastcrf.crfsuite
    from fractions import Fraction

    class Replaces(Fraction):
        def __float__(self):
            token["inner"] = None
            reuse = [{str(i): 7.0 for i in range(3)} for _ in range(100)]
            return 1.0

    token = {"inner": {"a": Replaces(), "b": 2.0, "c": 3.0}}
    print(fastcrf.crfsuite.ItemSequence([token]).items())
    """
    expected = [{"inner:a": 1.0, "inner:b": 2.0, "inner:c": 3.0}]
    assert output(code, PYTHONMALLOC="debug") == str(expected)


def test_a_dict_that_changes_size_is_not_half_read():
    class Shrinks(Fraction):
        def __float__(self):
            del token["b"]
            return 1.0

    token = {"a": Shrinks(), "b": 2}
    with pytest.raises(RuntimeError, match="changed size"):
        fastcrf.train([[token]], [["x"]])


def test_a_token_is_as_wide_as_its_columns_whatever_its_length_says():
    class Boastful(list):
        def __len__(self):
            return 2

    model = fastcrf.train([[("a", "b")]], [["x"]], templates="U%x[0,1]")
    with pytest.raises(ValueError, match="a token of 2 columns, got 1"):
        model.predict([[Boastful("a")]])


@pytest.mark.parametrize("spoilt", [None, *range(11)])
@pytest.mark.parametrize("spoil", [lambda x: x[..., :-1].copy(), lambda x: x.astype(np.int16)])
def test_a_short_step_declines_any_tensor_of_another_shape_or_type(spoilt, spoil):
    scores = [np.zeros(shape, np.float32) for shape in [(2, 4, 3), (3, 3), 3, 3]]
    gradients = [np.empty_like(each) for each in scores]
    others = np.zeros((2, 4), np.int64), np.ones((2, 4), bool), np.ones((5, 3), bool)
    arrays = [spoil(x) if i == spoilt else x for i, x in enumerate([*scores, *gradients, *others])]
    loss = short_step.mean_loss(isa.kernels, (2, 4, 3), tuple(arrays), np.ndarray.__dlpack__, 2)
    assert loss == (pytest.approx(4 * np.log(3)) if spoilt is None else None)
