"""Help that gives a command's common options first, and the rest under headings."""

from typing import Any

import click

FINDING = "--isolate --polarity --keep --fill-holes --masks --roi --background --channel"
POSES = "--rotate --mirror --unstretch"
SCENES = "--objects --min-size --split --gap --labels"
RUNNING = "--seed --jobs --scheduler"


class Grouped(click.Command):
    """A command whose ``headings`` each name some flags. Options under none are the common ones."""

    def __init__(self, *arguments: Any, headings: dict[str, str], **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.headings = headings

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        under = {flag: name for name, flags in self.headings.items() for flag in flags.split()}
        sections: dict[str, list[tuple[str, str]]] = {n: [] for n in ("Options", *self.headings)}
        for option in self.get_params(ctx):
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx)):
                heading = next((under[flag] for flag in option.opts if flag in under), "Options")
                sections[heading].append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)
