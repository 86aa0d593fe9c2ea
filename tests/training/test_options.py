import numpy as np
import pytest

from upriver.models.errors import InputError
from upriver.training.options import TrainingOptions


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("split", "temporal", "one of 'auto', 'time'.*'random', not 'temporal'"),
        ("device", "gpu", "one of 'cpu'.*'cuda', not 'gpu'"),
        ("layers", 2.5, "a whole number"),
        ("seed", "1", "a whole number"),
        ("seed", None, "a whole number"),
        ("budget", "10", "a number"),
        ("epochs", 0, "above 0"),
    ],
)
def test_a_wrong_option_is_refused_by_its_name(name, value, cause):
    with pytest.raises(InputError, match=f"`{name}` must be {cause}"):
        TrainingOptions(**{name: value})


def test_numpys_numbers_are_taken():
    assert TrainingOptions(seed=np.int64(3), budget=np.float32(2)).seed == 3
