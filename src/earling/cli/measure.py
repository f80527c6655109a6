"""`earling measure`."""

import typer

app = typer.Typer()
