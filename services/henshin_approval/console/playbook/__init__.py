"""Serves the pages on which approvers change the playbook's words."""

from henshin_approval.console.playbook import editor, history, overview, suggestions
from henshin_approval.console.site import Site


def add_to(site: Site) -> None:
    for pages in (overview, editor, history, suggestions):
        pages.add_to(site)
