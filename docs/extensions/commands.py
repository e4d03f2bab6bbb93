"""The directive `commands`: each subcommand's options, from its parser."""

import argparse
from collections.abc import Iterator

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.util.docutils import SphinxDirective
from sphinx.util.logging import getLogger

from fastcrf.cli.commands import COMMANDS, parser_of


def row_of(action: argparse.Action) -> str:
    value = "" if action.nargs == 0 else action.metavar or "NAME"
    spelling = f"{', '.join(action.option_strings)} {value}".strip()
    choices = ", ".join(f"`{each}`" for each in action.choices or [])
    return f"| `{spelling}` | {action.help}{choices and '; one of '}{choices} |"


def rows_of(command: str, actions: list[argparse.Action]) -> Iterator[str]:
    for action in actions:
        if not action.help:
            getLogger(__name__).warning(f"{action.dest} of fastcrf {command} has no help")
        elif action.dest != "help" and action.help != argparse.SUPPRESS:
            yield row_of(action)


def markdown_of(command: str) -> Iterator[str]:
    parser = parser_of(command)
    yield from [f"## {command}", parser.description, "```text", parser.format_usage() + "```"]
    files, options, *groups = parser._action_groups
    yield from ["", "| Argument | Meaning |", "|---|---|"]
    yield from rows_of(command, files._group_actions + options._group_actions)
    for group in groups:
        yield from ["", group.description or "", ""]
        yield from [f"| For {group.title} | Meaning |", "|---|---|"]
        yield from rows_of(command, group._group_actions)


class Commands(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        text = "\n\n".join("\n".join(markdown_of(command)) for command in COMMANDS)
        return self.parse_text_to_nodes(text, allow_section_headings=True)


def setup(app: Sphinx) -> None:
    app.add_directive("commands", Commands)
