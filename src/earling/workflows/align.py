"""`earling align`."""

from collections import Counter, defaultdict
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from earling.align import output
from earling.align.corpus import AlignmentJob
from earling.align.model import save_aligner as write_aligner
from earling.align.tiers import Tiers
from earling.align.utterances import Row
from earling.align.workers import seldom_collecting
from earling.core.corpus import Corpus, Skipped, Utterance, require_usable
from earling.core.errors import EarlingError
from earling.core.segments import Tier
from earling.core.storage import StrPath, check_room
from earling.corpora.output import Format, Output, recording_tiers
from earling.corpora.user_tiers import user_files
from earling.workflows.loading import CorpusOptions, Source, load_recordings

if TYPE_CHECKING:
    import pandas as pd

    from earling.runs import Folder

WORST_FIRST = ["aligned", "fit", "utterance", "start"]
BYTES_A_SECOND = 3000  # of speech, in TextGrids


@dataclass(frozen=True)
class Alignment:
    """What `align_corpus` wrote."""

    folder: Path
    aligned: int  # utterances
    skipped: tuple[Skipped, ...]
    fit: "pd.DataFrame" = field(repr=False)  # worst first, as in `fit.csv`
    fit_file: Path  # `fit.new.csv` if the user has edited `fit.csv`
    words: "pd.DataFrame" = field(repr=False)  # as in `words.csv`


@seldom_collecting()
def align_corpus(
    corpus: StrPath,
    out: StrPath,
    *,
    lexicon: StrPath | None = None,
    aligner: StrPath | None = None,
    from_scratch: bool = False,
    save_aligner: StrPath | None = None,
    least_fit: float | None = None,
    format: Format = "textgrid",
    overwrite: bool = False,
    **options: Unpack[CorpusOptions],
) -> Alignment:
    """Write the alignments, by default as TextGrids, with `fit.csv` and `words.csv` in `out`.

    Mandarin needs nothing but audio and text. With another language's `lexicon`, or with
    `from_scratch`, a model is first trained on the corpus; `save_aligner` keeps it in a file that
    `aligner` takes later. An utterance whose fit is below `least_fit` is not aligned.
    Repeated with the same settings, it aligns only the recordings that are new or have changed.
    """
    from earling.runs import Additions, claim, claim_file, joined, write_table  # pandas is slow

    source = Source(corpus, lexicon=lexicon, aligner=aligner, from_scratch=from_scratch, **options)
    with (
        claim(out, overwrite, "align", adding=True) as folder,
        # A repeated command replaces the aligner that it saved, as it does its tables.
        claim_file(save_aligner, overwrite or folder.used)
        if save_aligner
        else nullcontext() as saved,
    ):
        found = load_recordings(source)
        files = Output(found.utterances, folder.path, format, user_files(found), source.encoding)
        settings = {**source.record(), "least_fit": least_fit, "format": files.kind}
        additions = Additions(folder, settings, found, files.paths, files.user_stamps)
        files.paths, new = additions.paths, additions.new
        _check_destination(new, files, folder)
        # An aligner is trained on the whole corpus, however little of it is new.
        job = AlignmentJob.plan(
            found.utterances, lexicon, aligner, from_scratch, source.cache, source.encoding
        )
        if least_fit is not None:
            job = replace(job, least_fit=least_fit)
        if saved:
            write_aligner(job.aligner, saved)
        with folder.replacing([*additions.stale, *files.shared_paths()]) as staging:
            with files.writing(staging, additions.earlier_files(), additions.kept) as write:
                rows, words = _write_tiers(job, new, write)
            verdicts = {utterance.id: own[0].verdict for utterance, own in rows.items()}
            reasons = {name: v.note for name, v in verdicts.items() if not v.aligned}
            done = require_usable(additions.finished(reasons))
            own = {"fit": output.fit_table(rows, found.skipped), "words": output.word_table(words)}
            tables = joined(additions.earlier_tables(), own)
            tables["fit"] = tables["fit"].sort_values(
                WORST_FIRST, na_position="first", ignore_index=True
            )
            for name, table in tables.items():
                write_table(staging / f"{name}.csv", table)
            additions.record(tables, files.shared)
    fit_file = folder.written("fit.csv")
    return Alignment(
        folder.path, len(done.utterances), done.skipped, tables["fit"], fit_file, tables["words"]
    )


def _check_destination(corpus: Corpus, files: Output, folder: "Folder") -> None:
    homes = {corpus.root, *(source.parent for source in files.sources.values())}
    inside = {home.resolve() for home in homes}
    for path in (*files.paths.values(), *files.shared_paths()):
        users = path.exists() and folder.name(path) not in folder.record.files
        if users and path.parent.resolve() in inside:
            raise EarlingError(f"{path} is part of the corpus. Choose an --out outside it.")
    check_room(
        files.out, BYTES_A_SECOND * corpus.seconds, "The alignments", "Choose another --out."
    )


def _write_tiers(
    job: AlignmentJob, corpus: Corpus, write: Callable[[str, list[Tier]], None]
) -> tuple[dict[Utterance, list[Row]], output.Words]:
    """Each is written as soon as its last utterance is aligned, so that none waits in memory."""
    awaited = Counter(utterance.recording for utterance in corpus.utterances)
    parts: dict[str, list[tuple[Utterance, Tiers]]] = defaultdict(list)
    rows, words = {}, {}
    for utterance, outcome in job.outcomes(corpus.utterances):
        name, rows[utterance] = utterance.recording, outcome.rows
        words[utterance] = outcome.words
        if outcome.tiers:
            parts[name].append((utterance, outcome.tiers))
        awaited[name] -= 1
        if not awaited[name] and name in parts:
            write(name, recording_tiers(parts.pop(name)))
    return rows, words
