"""Reads the state of a pickled `sklearn_crfsuite.CRF`."""

from typing import Any

from fastcrf.model import files
from fastcrf.model.model import Model
from fastcrf.training.log import TrainingLog

_CACHES = ("_tagger", "_info_cached")


def own_state(peer: dict[str, Any]) -> dict[str, Any]:
    """The same estimator, as `CRF` keeps it. Its parameters have the same names."""
    state = {name: value for name, value in peer.items() if name not in _CACHES}
    file = state.pop("modelfile").__getstate__()
    if not file["auto"]:  # the model stays in the user's file, and loads when it is first used
        state["model_filename"] = file["name"]
    elif (data := file.get("__FILE_RESOURCE_DATA__")) is not None:
        state["_model"] = Model(files.loads(data))
    if (log := state.pop("training_log_", None)) is not None:
        state["_log"] = TrainingLog()
        vars(state["_log"]).update(vars(log))
    return state
