"""A whole corpus: the choice of model, the workers, and the cache."""

import json
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Self

from threadpoolctl import threadpool_limits

from earling.align import model, output
from earling.align.fit import LEAST_FIT, Verdict
from earling.align.language import check_fits, check_texts, is_sentence
from earling.align.sample import train_on, training_groups
from earling.align.spelling import Spelling
from earling.align.text import Language
from earling.align.utterances import (
    GROUP_SECONDS,
    AlignedUtterance,
    Row,
    WordRow,
    align_group,
    speaker_groups,
)
from earling.align.workers import in_processes
from earling.core import storage
from earling.core.corpus import Corpus, Utterance
from earling.core.errors import EarlingError
from earling.core.parallel import core_count, thread_map
from earling.core.progress import notice, progress
from earling.core.segments import Interval
from earling.core.text import read_text

PROCESS_SECONDS = 1000  # of audio; a process takes as long to start as this does to align
MOST_PROCESSES = 8  # each holds the dictionaries


@dataclass(frozen=True)
class AlignmentJob:
    """A model and a language, ready to align with."""

    aligner: model.Aligner
    language: Language
    folder: Path  # of the cache
    key: str  # of the model, the lexicon and the code
    built_in: bool  # the user chose neither, so the speech may be in any language
    least_fit: float = LEAST_FIT

    @classmethod
    def plan(
        cls,
        utterances: Sequence[Utterance],
        lexicon: storage.StrPath | None,
        aligner: storage.StrPath | None,
        from_scratch: bool,
        cache: storage.StrPath | None,
        encoding: str | None = None,
    ) -> Self:
        """Takes `aligner`, or else the built-in Mandarin model, or trains one if it must."""
        if aligner and from_scratch:
            raise EarlingError(
                "--aligner takes a trained model and --from-scratch trains one; choose"
            )
        loaded = model.load_aligner(Path(aligner)) if aligner else None
        language, key = _language(
            utterances, lexicon, loaded.spelling if loaded else None, encoding
        )
        folder, key = storage.cache_folder(cache, "alignments"), storage.digest(_code_digest(), key)
        if from_scratch or not (aligner or language.mandarin):
            aligner = _trained(utterances, language, folder, key)
        source = Path(aligner) if aligner else model.MANDARIN
        loaded = loaded or model.load_aligner(source)
        key = storage.digest(key, storage.file_digest(source))
        return cls(
            loaded, language.within(loaded.units, source), folder, key, not (lexicon or aligner)
        )

    def outcomes(
        self, utterances: Sequence[Utterance]
    ) -> Iterator[tuple[Utterance, AlignedUtterance]]:
        """Speaker by speaker. Only a few groups are in memory at once."""
        if self.built_in and self.least_fit >= LEAST_FIT:
            check_texts([u.text for u in utterances if u.text], self.language)
        groups = speaker_groups(utterances, GROUP_SECONDS)
        sentences: list[Verdict] = []
        total = sum(utterance.seconds for utterance in utterances)
        processes = min(core_count(), MOST_PROCESSES, len(groups), int(total // PROCESS_SECONDS))
        with (
            # Each worker has a core, so the matrix products within it must not start threads too.
            threadpool_limits(1, "blas"),
            in_processes(self._align, processes)
            if processes > 1
            else nullcontext(self._align) as align,
            progress("Aligning", total) as advance,
        ):
            results = thread_map(partial(self._cached, align=align), groups)
            for group, outcomes in zip(groups, results, strict=True):
                yield from zip(group, outcomes, strict=True)
                advance(sum(utterance.seconds for utterance in group))
                sentences += (
                    row.verdict
                    for o in outcomes
                    for row in o.rows
                    if is_sentence(row.text, row.verdict)
                )
        if self.built_in:
            check_fits(sentences, min(self.least_fit, LEAST_FIT))

    def _align(self, group: Sequence[Utterance]) -> str:
        outcomes = align_group(group, self.language, self.aligner, self.least_fit)
        return json.dumps(outcomes, separators=(",", ":"))

    def _cached(
        self, group: Sequence[Utterance], align: Callable[[Sequence[Utterance]], str]
    ) -> list[AlignedUtterance]:
        file = (
            self.folder / f"{storage.digest(self.key, self.least_fit, _group_digest(group))}.json"
        )
        try:
            entries = json.loads(file.read_bytes())
        except (FileNotFoundError, ValueError):  # an entry that was cut short is made again
            text = align(group)
            storage.write_text(file, text)
            entries = json.loads(text)
        return [_outcome(*entry) for entry in entries]


def _language(
    utterances: Sequence[Utterance],
    lexicon: storage.StrPath | None,
    stored: Spelling | None,
    encoding: str | None,
) -> tuple[Language, str]:
    """And a digest of it. A file that happens to be named `spelling` is a lexicon."""
    name, _, option = str(lexicon or ("spelling" if stored else "")).partition(":")
    if name == "spelling" and not (lexicon and os.path.isfile(lexicon)):  # noqa: PTH113
        language = Language.spelt(option, (u.text for u in utterances if u.text), stored)
        notice(language.spelling.describe() if language.spelling else "")
        return language, repr(language.spelling)
    language = Language.read(Path(lexicon) if lexicon else None, encoding)
    return language, storage.digest(read_text(Path(lexicon), encoding)) if lexicon else ""


def _outcome(tiers: dict[str, list[list]], rows: list[list], words: list[list]) -> AlignedUtterance:
    intervals = {name: list(map(Interval._make, tier)) for name, tier in tiers.items()}
    fits = [Row(a, b, text, Verdict(*found)) for a, b, text, found in rows]
    return AlignedUtterance(intervals, fits, list(map(WordRow._make, words)))


@cache
def _code_digest() -> str:
    """Of all that decides an alignment besides its inputs, so that no stale one is ever served."""
    code = ("align/*.*", "mandarin/*.*", "acoustics/*.py", "core/audio*.py", "formats/lexicon.py")
    libraries = ("pypinyin", "pypinyin-dict", "rjieba", "opencc", "cn2an")
    return storage.digest(storage.source_digest(*code), [version(name) for name in libraries])


def _group_digest(group: Sequence[Utterance]) -> str:
    return storage.digest(
        [(_audio_digest(u.audio), u.start, u.end, u.channel, u.text) for u in group]
    )


def _audio_digest(path: Path) -> str:
    try:
        status = path.stat()
        return _digest_once(path, status.st_size, status.st_mtime_ns)
    except OSError:
        return ""  # reading it will give the reason


@lru_cache(maxsize=64)
def _digest_once(path: Path, size: int, modified: int) -> str:
    """A long recording serves many utterances."""
    return storage.file_digest(path)


def _trained(utterances: Sequence[Utterance], language: Language, folder: Path, key: str) -> Path:
    groups = training_groups(utterances, language)
    file = folder / f"{storage.digest(key, list(thread_map(_group_digest, groups)))}.safetensors"
    try:
        model.load_aligner(file)
    except EarlingError:  # it is not there, or was cut short
        model.save_aligner(replace(train_on(groups, language), spelling=language.spelling), file)
    return file


def aligned(
    corpus: Corpus,
    lexicon: storage.StrPath | None = None,
    aligner: storage.StrPath | None = None,
    from_scratch: bool = False,
    cache: storage.StrPath | None = None,
    encoding: str | None = None,
) -> Corpus:
    """The corpus with the aligner's tiers. What cannot be aligned is skipped, with the cause.

    Mandarin gets `words`, `syllables`, `phones`, `tones` and `surface_tones`, and another
    language `words` and `phones`, with `tones` if they are read from its spelling.
    """
    job = AlignmentJob.plan(corpus.utterances, lexicon, aligner, from_scratch, cache, encoding)
    return aligned_by(job, corpus)[0]


def aligned_by(job: AlignmentJob, corpus: Corpus) -> tuple[Corpus, output.Words]:
    """With each utterance's words, said or not."""
    columns: dict[str, output.TierColumns] = defaultdict(output.TierColumns)
    reasons, words = {}, {}
    for utterance, outcome in job.outcomes(corpus.utterances):
        words[utterance] = outcome.words
        if not outcome.tiers:
            reasons[utterance.id] = outcome.rows[0].verdict.note
        for name, intervals in outcome.tiers.items():
            columns[name].add(utterance.id, intervals)
    corpus = corpus.skipping(reasons)
    names = [utterance.id for utterance in corpus.utterances]
    tiers = {name: column.segments(names) for name, column in columns.items()}
    return replace(corpus, tiers={name: tier for name, tier in tiers.items() if len(tier)}), words
