"""Help that is sorted under headings."""

from collections import defaultdict
from typing import Any

import click


class Setting(click.Option):
    def __init__(self, *arguments: Any, heading: str | None, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self.heading = heading


class Sectioned(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = defaultdict(list, Options=[])
        for option in self.get_params(ctx):
            if row := option.get_help_record(ctx):
                sections[getattr(option, "heading", None) or "Options"].append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)
