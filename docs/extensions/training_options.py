"""The directive `training-options`: a table of the algorithms' options, from their definitions."""

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective

from fastcrf.training.options import OPTIONS, Option


def defaults_of(option: Option) -> str:
    in_command = f"; {option.command_default} in the command" if option.command_default else ""
    return option.described_defaults(in_command=False) + in_command


class TrainingOptions(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        rows = ["| Option | Meaning | Default |", "|---|---|---|"]
        rows += [f"| `{o.name}` | {o.meaning} | {defaults_of(o)} |" for o in OPTIONS.values()]
        return self.parse_text_to_nodes("\n".join(rows))


def setup(app: Sphinx) -> None:
    app.add_directive("training-options", TrainingOptions)
