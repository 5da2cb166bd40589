"""The options that ``evolve-rules`` and ``train-hmt`` share."""

from collections.abc import Callable

import click

from shapeclf.cli import _isolation, _options

CHOSEN = "  [default: chosen on validation]"
OPTIONS = [
    click.option(
        "--isolate/--no-isolate",
        default=True,
        help="Find, centre and scale the shape, or take images as they are.",
    ),
    _options.channel,
    _isolation.polarity,
    _isolation.keep,
    click.option(
        "--fill-holes/--keep-holes", default=None, help="Whether holes are real." + CHOSEN
    ),
    click.option("--rotate/--upright", default=None, help="Whether templates may turn." + CHOSEN),
    click.option(
        "--mirror/--no-mirror", default=None, help="Whether they may be mirrored." + CHOSEN
    ),
    click.option(
        "--unstretch/--keep-stretch", default=None, help="Whether they ignore stretch." + CHOSEN
    ),
    click.option(
        "--min-confidence",
        type=click.FloatRange(0, 1),
        default=0.5,
        help="Answers under this confidence are declined as uncertain.",
    ),
    click.option(
        "--group-by",
        metavar="PATTERN",
        help="A regular expression that finds each path's group, which validation keeps together.",
    ),
]


def shared(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options to a command."""
    for option in reversed(OPTIONS):
        command = option(command)
    return command


def start_worker(jobs: int | None) -> None:
    """Have a worker load the library, and compile the rule search, while this process loads too."""
    from shapeclf._util.parallel import head_start

    click.get_current_context().with_resource(head_start(_warm_up, jobs))


def _warm_up() -> None:
    import shapeclf.train.fit  # noqa: F401
    from shapeclf.rules.evolve import warm_up

    warm_up()
