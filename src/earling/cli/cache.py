"""`earling cache`."""

from typing import Annotated

import typer

from earling.cli.options import Cache


def cache(
    clear: Annotated[bool, typer.Option("--clear", help="Delete what Earling has cached.")] = False,
    part: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="With --clear, only this part. May be repeated."),
    ] = None,
    cache: Cache = None,
) -> None:
    """Show the size of the cache, or clear it."""
    from earling.core.storage import cache_folder, size_text
    from earling.workflows.cache import cache_usage, clear_cache

    if part and not clear:
        raise typer.BadParameter("it chooses what --clear deletes", param_hint="--part")
    table = clear_cache(cache, part or ()) if clear else cache_usage(cache)
    print(f"{'Deleted from' if clear else 'Cache:'} {cache_folder(cache, '')}")
    for name, files, size in [*table.values, ("total", table.files.sum(), table.bytes.sum())]:
        print(f"  {name:<11}{size_text(size):>9}{files:>11,} file{'' if files == 1 else 's'}")
