from typing import Any

from numpy.typing import NDArray

# In the stubs, any array. Each module checks the dtypes and sizes that it is given.
Array = NDArray[Any]
