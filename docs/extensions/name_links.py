"""Links a public name in a page's backticks to the API reference, so the Markdown stays plain.

A name that the reference lacks is a broken link, and fails the build.
"""

import re

from docutils import nodes
from sphinx.addnodes import pending_xref
from sphinx.application import Sphinx

NAME = re.compile(r"(fastcrf|Model|LinearChain|Constraints|PerToken|TokenFeatures)(\.\w+)*")


def link_names(app: Sphinx, page: nodes.document) -> None:
    if not page["source"].endswith(".md"):
        return
    for code in list(page.findall(nodes.literal)):
        name = code.astext()
        is_in_link_or_title = isinstance(code.parent, nodes.reference | nodes.inline | nodes.title)
        if NAME.fullmatch(name) and name != "fastcrf" and not is_in_link_or_title:
            link = pending_xref(
                refdomain="py", reftype="obj", reftarget=name, refspecific=True, refwarn=True
            )
            code.replace_self(link)
            link += code


def setup(app: Sphinx) -> None:
    app.connect("doctree-read", link_names)
