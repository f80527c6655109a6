"""Training on a user's corpus, or on a bounded sample of it, so that memory stays flat."""

from collections.abc import Sequence
from contextlib import suppress

from threadpoolctl import threadpool_limits

from earling.align import model
from earling.align.features import Sound, normalised, seconds, typical_speech
from earling.align.graph import Graph, build_graph, fewest_frames
from earling.align.text import Language
from earling.align.utterances import UnusableError, prepare, sentences_of, speaker_groups
from earling.core.corpus import Utterance
from earling.core.errors import EarlingError
from earling.core.parallel import thread_map
from earling.core.progress import notice, progress

GROUP_SECONDS = 150
MOST_SECONDS = 4 * 3600
FEWEST_SECONDS, AMPLE_SECONDS = 30, 300
FEWEST_UTTERANCES = 10
LONGEST_SECONDS = 60  # of one utterance: in a longer one, the flat start's guess is too far out


def training_groups(utterances: Sequence[Utterance], language: Language) -> list[list[Utterance]]:
    """All that can be trained on, or an even sample across the speakers."""
    usable = [
        u for u in utterances if u.text and (language.mandarin or u.seconds <= LONGEST_SECONDS)
    ]
    groups = speaker_groups(usable, GROUP_SECONDS)
    share = MOST_SECONDS / max(MOST_SECONDS, sum(u.seconds for u in usable))
    return [group for i, group in enumerate(groups) if int(i * share) != int((i + 1) * share)]


def train_on(groups: Sequence[Sequence[Utterance]], language: Language) -> model.Aligner:
    from earling.align.train import PASSES, Batch, train  # its clustering is slow to import

    with threadpool_limits(1, "blas"):
        prepared = []
        with progress("Reading recordings", len(groups)) as advance:
            for sounds, graphs in thread_map(lambda group: _read(group, language), groups):
                prepared += [(sounds, graphs)] if sounds else []
                advance(1)
        everything = [sound for sounds, _ in prepared for sound in sounds]
        _check_enough(everything, language)
        typical = typical_speech(everything)
        batches = [Batch(normalised(sounds, typical), graphs) for sounds, graphs in prepared]
        with progress("Training the aligner", PASSES) as advance:
            return train(batches, language.units, typical, advance)


def _read(group: Sequence[Utterance], language: Language) -> tuple[list[Sound], list[Graph]]:
    numbers, sounds, graphs = model.UnitNumbers(language.units), [], []
    for utterance in group:
        with suppress(UnusableError):  # it is reported when the corpus is aligned
            parts = [take := prepare(utterance, language)]
            if utterance.seconds > LONGEST_SECONDS:  # the built-in model only says where to cut
                parts = [
                    take.part(*s) for s in sentences_of(take, model.load_aligner(model.MANDARIN))
                ]
            parts = [part for part in parts if len(part.sound.loud) >= fewest_frames(part.words)]
            sounds += [part.sound for part in parts]
            graphs += [build_graph(part.words, numbers) for part in parts]
    return sounds, graphs


def _check_enough(sounds: Sequence[Sound], language: Language) -> None:
    """With less, a model learns its own first guess by heart, and then fits it very well."""
    usable = seconds(sum(len(sound.loud) for sound in sounds))
    instead = ", or drop --from-scratch to use the built-in model" if language.mandarin else ""
    if usable < FEWEST_SECONDS or len(sounds) < FEWEST_UTTERANCES:
        long = f", or mark a long one's utterances of up to {LONGEST_SECONDS} s in a TextGrid"
        raise EarlingError(
            f"Training an aligner needs {FEWEST_SECONDS} s or more, in {FEWEST_UTTERANCES} or more "
            f"pronounceable utterances. This corpus has {usable:.0f} s in {len(sounds)}. "
            f"Add recordings{instead or long}."
        )
    if usable < AMPLE_SECONDS:
        notice(f"Training on only {usable:.0f} s of audio: check the boundaries in Praat{instead}.")
