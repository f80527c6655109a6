"""`earling align`."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from earling.align import output
from earling.align.corpus import Job
from earling.align.model import save_aligner as write_aligner
from earling.align.tiers import Tiers
from earling.align.utterances import Row
from earling.core.corpus import Corpus, Skipped, Utterance, require_usable
from earling.core.errors import EarlingError
from earling.core.storage import StrPath, check_room, write_text
from earling.corpora.output import Format, Output, recording_tiers
from earling.workflows.loading import CorpusOptions, Source, load_recordings

if TYPE_CHECKING:
    import pandas as pd

FIT_TABLE = "fit.csv"
BYTES_A_SECOND = 3000  # of speech, in TextGrids


@dataclass(frozen=True)
class Alignment:
    """What `align_corpus` wrote."""

    folder: Path
    aligned: int  # utterances
    skipped: tuple[Skipped, ...]
    fit: "pd.DataFrame" = field(repr=False)  # worst first, as in `fit.csv`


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
    """Write the alignments, by default a TextGrid for each recording, and `fit.csv` in `out`.

    Mandarin needs nothing but audio and text. With another language's `lexicon`, or with
    `from_scratch`, a model is first trained on the corpus; `save_aligner` keeps it in a file that
    `aligner` takes later. An utterance whose fit is below `least_fit` is not aligned.
    """
    from earling.runs import to_csv

    found = load_recordings(source := Source(corpus, **options))
    folder, saved = Path(out), Path(save_aligner) if save_aligner else None
    files = Output(found.utterances, folder, format)
    _check_destination(found, files, saved, overwrite)
    job = Job.plan(found.utterances, lexicon, aligner, from_scratch, source.cache, source.encoding)
    if least_fit is not None:
        job = replace(job, least_fit=least_fit)
    if saved:
        write_aligner(job.aligner, saved)
    (folder / FIT_TABLE).unlink(missing_ok=True)  # it is written last, and marks a finished run
    rows = _write_tiers(job, found, files)
    verdicts = {utterance.id: own[0].verdict for utterance, own in rows.items()}
    done = found.skipping({name: v.note for name, v in verdicts.items() if not v.aligned})
    require_usable(done)
    table = output.fit_table(rows, found.skipped)
    write_text(folder / FIT_TABLE, to_csv(table))
    return Alignment(folder, len(done.utterances), done.skipped, table)


def _check_destination(corpus: Corpus, files: Output, saved: Path | None, overwrite: bool) -> None:
    folder = files.out
    if folder.exists() and not folder.is_dir():
        raise EarlingError(f"{folder} is a file. --out names a folder.")
    homes = {corpus.root, *(source.parent for source in files.sources.values())}
    inside = {home.resolve() for home in homes}
    for path in files.files():
        if path.exists() and path.parent.resolve() in inside:
            raise EarlingError(f"{path} is part of the corpus. Choose an --out outside it.")
    for path in filter(None, (folder / FIT_TABLE, saved, *files.files())):
        if path.is_dir() or (path.exists() and not overwrite):
            raise EarlingError(f"{path} exists. Choose another name, or pass --overwrite.")
    check_room(folder, BYTES_A_SECOND * corpus.seconds, "The alignments", "Choose another --out.")


def _write_tiers(job: Job, corpus: Corpus, files: Output) -> dict[Utterance, list[Row]]:
    """Each is written as soon as its last utterance is aligned, so that none waits in memory."""
    awaited = Counter(utterance.recording for utterance in corpus.utterances)
    parts: dict[str, list[tuple[Utterance, Tiers]]] = defaultdict(list)
    rows = {}
    with files.writing() as write:
        for utterance, outcome in job.outcomes(corpus.utterances):
            name, rows[utterance] = utterance.recording, outcome.rows
            if outcome.tiers:
                parts[name].append((utterance, outcome.tiers))
            awaited[name] -= 1
            if not awaited[name] and name in parts:
                write(name, recording_tiers(parts.pop(name)))
    for path in set(files.files()) - files.written:
        path.unlink(missing_ok=True)  # an earlier run's would pass for this one's
    return rows
