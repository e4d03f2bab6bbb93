"""The directive `training-options`: a table of the algorithms' options, from their definitions."""

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from fastcrf.training.options import ALGORITHMS, OPTIONS, Option


def defaults_of(option: Option) -> str:
    by_value: dict[object, list[str]] = {}
    for algorithm, value in option.defaults.items():
        by_value.setdefault(value, []).append(algorithm)
    parts = [
        f"`{value}`" + ("" if len(users) == len(ALGORITHMS) else f" for {', '.join(users)}")
        for value, users in by_value.items()
    ]
    if option.command_default is not None:
        parts.append(f"`{option.command_default}` in the command")
    return "; ".join(parts)


class TrainingOptions(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        rows = ["| Option | Meaning | Default |", "|---|---|---|"]
        rows += [f"| `{o.name}` | {o.meaning} | {defaults_of(o)} |" for o in OPTIONS.values()]
        return self.parse_text_to_nodes("\n".join(rows))


def setup(app: Sphinx) -> None:
    app.add_directive("training-options", TrainingOptions)
