"""``shapeclf report``."""

import click


@click.command()
@click.argument("model_file", metavar="MODEL", type=click.Path(readable=False))
def command(model_file: str) -> None:
    """Print a model's rule report.

    \b
    Example:
      shapeclf report parts.model
    """
    from shapeclf.model.storage import load
    from shapeclf.report.summary import model_sections
    from shapeclf.report.terminal import print_sections

    print_sections(model_sections(load(model_file)))
