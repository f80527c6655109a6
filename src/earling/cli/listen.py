"""`earling listen`."""

import typer

app = typer.Typer()
