"""Words said alone, one to a recording, which need no aligner: the token is the loudest vowel."""

from dataclasses import replace

import numpy as np

from earling.acoustics.recording import LONGEST
from earling.acoustics.vowel import find_vowel
from earling.core import audio
from earling.core.corpus import Corpus, Utterance
from earling.core.progress import progress
from earling.core.segments import Interval, Segments
from earling.core.time import TICKS_PER_SECOND

TOO_LONG = f"not one word: it lasts over {LONGEST} s; mark its words in a TextGrid, and pass --tier"


def with_loudest_vowels(corpus: Corpus) -> Corpus:
    """Each is labelled by its text, or else by its file's name."""
    corpus = corpus.skipping({u.id: TOO_LONG for u in corpus.utterances if u.seconds > LONGEST})
    found = {}
    with progress("Finding vowels", len(corpus.utterances)) as advance:
        for word in corpus.utterances:
            # The suffix stays, lest the number of a take be read as a tone.
            found[word.id] = [Interval(*_span(word), word.text or word.audio.name)]
            advance(1)
    return replace(corpus, tiers={"token": Segments.from_intervals(found)})


def _span(word: Utterance) -> tuple[int, int]:
    """With no vowel, it is the whole recording, so that a row says why nothing was measured."""
    try:
        samples = audio.read_utterance(word).astype(np.float64)
        vowel = find_vowel(samples - samples.mean())
    except audio.AudioError:
        vowel = None
    if vowel is None:
        return 0, word.end - word.start
    start, end = (round(TICKS_PER_SECOND * round(edge, 3)) for edge in (vowel.start, vowel.end))
    return start, min(end, word.end - word.start)
