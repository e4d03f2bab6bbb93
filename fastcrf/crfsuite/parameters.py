"""The training options under CRFsuite's own spellings."""

from typing import Any

from fastcrf.training.options import DEFAULTS, OPTIONS


def option_names(algorithm: str) -> dict[str, str]:
    """fastcrf's name for each of the algorithm's parameters."""
    return {OPTIONS[name].crfsuite_name or name: name for name in DEFAULTS[algorithm]}


def parse(name: str, value: Any) -> Any:
    """CRFsuite takes any of its options as text. `name` is fastcrf's."""
    if not isinstance(value, str) or name not in OPTIONS or name == "linesearch":
        return value
    try:
        number = float({"true": "1", "false": "0"}.get(value.lower(), value))
    except ValueError:
        raise ValueError(f"{name} must be a number, got {value!r}") from None
    return int(number) if number.is_integer() else number
