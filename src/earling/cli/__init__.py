"""The `earling` command. Each subcommand parses, calls one workflow, and prints.

Workflows are imported inside the commands, so that `--help` answers at once.
"""

import io
import sys

import typer

from earling.cli import (
    align,
    cache,
    encode,
    fetch,
    inspect,
    listen,
    measure,
    report,
    study,
    switch,
    tagger,
)
from earling.core.errors import EarlingError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@app.callback()
def earling() -> None:
    """What can a listener learn from sparse, noisy or unvaried speech?"""


app.command()(study.demo)
app.command()(fetch.fetch)
app.command()(inspect.inspect)
app.command()(align.align)
app.command()(encode.encode)
app.command()(study.run)
app.command()(study.study)
app.command()(report.report)
app.command()(tagger.train)
app.command()(tagger.evaluate)
app.command()(tagger.annotate)
app.command()(tagger.accept)
app.command()(tagger.audit)
app.add_typer(measure.app)
app.add_typer(listen.app)
app.command()(cache.cache)
app.add_typer(switch.app, name="switch")


def main() -> None:
    # Windows redirects output in a code page that lacks Chinese and IPA.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    try:
        app(prog_name="earling")
    except (EarlingError, OSError) as error:
        sys.exit(f"Error: {error}")
