import re

import pytest

from tests.processes import output


@pytest.mark.slow
def test_the_numpy_trainer_restores_spaces():
    printed = output("import runpy; runpy.run_path('examples/numpy_trainer.py', None, '__main__')")
    assert float(re.search(r"held-out accuracy: ([\d.]+)%", printed)[1]) > 97
