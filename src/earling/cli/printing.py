"""Output that several commands share."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from earling.core.progress import notice

if TYPE_CHECKING:
    from earling.core.corpus import Skipped
    from earling.runs import Run


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def print_skipped(skipped: Sequence["Skipped"]) -> None:
    from earling.core.corpus import describe_skipped

    if skipped:
        notice(f"Skipped {len(skipped):,}:\n{describe_skipped(skipped, most=len(skipped))}")


def print_left_out(run: "Run") -> None:
    from earling.core.corpus import Skipped

    print_skipped([Skipped(*row) for row in run.tables["skipped"].itertuples(index=False)])


def print_voices(resampled: str, talkers: int) -> None:
    if resampled != "talkers":
        voices = "this one voice" if talkers == 1 else f"these {talkers} voices"
        print(f"  The intervals hold for {voices} only: other talkers would vary more.")
