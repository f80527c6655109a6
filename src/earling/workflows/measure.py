"""`earling measure`."""

from collections.abc import Sequence
from typing import Any, Unpack

import pandas as pd

from earling.core.corpus import Skipped, require_usable
from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.storage import StrPath
from earling.measurement.tokens import tokens_of
from earling.runs import Run, claim, provenance, skipped_table
from earling.workflows.loading import LabelOptions, Source, load_recordings, with_labels
from earling.workflows.report import publish

MOST_POINTS = 100
OWN_LABELS = (
    "To measure labels of your own, pass --alignments DIR or --tier NAME. "
    "If each recording is one word, pass --isolated."
)


def measure(
    corpus: StrPath,
    out: StrPath,
    *,
    tiers: Sequence[str] = (),
    points: int = 10,
    isolated: bool = False,
    overwrite: bool = False,
    **options: Unpack[LabelOptions],
) -> Run:
    """Measure the pitch, formants, VOT, duration and intensity of every token, and save the Run.

    The tokens come from the aligner, from `alignments`, or from `tiers` of your own. If the
    recordings are `isolated` words, each one's loudest vowel is its token. The Run's main tables
    are `syllables`, `phones` and `tracks`, which has `points` rows for each syllable.
    """
    if not isinstance(points, int) or not 1 <= points <= MOST_POINTS:
        raise EarlingError(f"--points takes a whole number from 1 to {MOST_POINTS}, not {points!r}")
    source = Source(corpus, tiers, **options)
    labels = source.tiers, source.alignments, source.lexicon, source.aligner, source.from_scratch
    if isolated and any(labels):
        raise EarlingError(
            "--isolated finds its own tokens, so it takes no tier, labels or aligner"
        )
    with claim(out, overwrite) as folder:
        tables, found = _measured(source, points, isolated)
        settings = {**source.record(), "points": points, "isolated": isolated, **found}
        run = Run("measurement", settings, tables, provenance())
        # The tables are read back once written, and two copies would double the memory.
        return publish(run, folder, beside=lambda _: tables.clear())


def _measured(
    source: Source, points: int, isolated: bool
) -> tuple[dict[str, pd.DataFrame], dict[str, Any]]:
    corpus = load_recordings(source)
    if isolated:
        from earling.measurement.isolated import with_loudest_vowels  # loads Praat

        corpus = with_loudest_vowels(corpus)
    else:
        corpus = with_labels(corpus, source)
    require_usable(corpus, "" if source.tiers or source.alignments or isolated else OWN_LABELS)
    # Imported late, so that they take no memory while the aligner's processes run.
    from earling.measurement.signal import Measurer
    from earling.measurement.summaries import grouping, summaries
    from earling.measurement.tables import token_tables

    tokens = tokens_of(corpus, bool(source.tiers) or isolated)
    notice(tokens.describe())
    measurer = Measurer(tokens, corpus.utterances, points)
    measurer.run()
    tables = token_tables(tokens, measurer, corpus.utterances)
    unread = {Skipped(u.id, str(u.audio), reason): None for u, reason in measurer.faults.items()}
    tables |= summaries(tables, tokens.inventory)
    tables["skipped"] = skipped_table([*corpus.skipped, *unread])
    return tables, {"inventory": tokens.describe(), "contours_by": grouping(tables["syllables"])}
