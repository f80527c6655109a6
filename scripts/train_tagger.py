"""Train the built-in Mandarin tagger. train_tagger_scores.py measures it.

    python scripts/train_tagger.py CORPUS SYLLABLES WORK [--alignments DIR]

CORPUS has a train split, and a dev split on which the blends and the verdict's thresholds are set.
SYLLABLES are isolated ones, named like ma3.mp3, which set only how much the pitch contour counts
in a lone syllable. WORK keeps the changed copies, so a second run does not make them again.
"""

import argparse
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
import train_tagger_contours as contours
import train_tagger_data as data
import train_tagger_networks as networks
from train_tagger_calibration import calibrated
from train_tagger_networks import Example, Kind, Recipe, Units
from train_tagger_scores import syllables

from earling.acoustics.contours import Contour
from earling.core.corpus import Corpus
from earling.core.frames import Floats
from earling.core.parallel import thread_map
from earling.core.seeds import generator
from earling.core.segments import Interval
from earling.corpora.tasks import Labelled
from earling.encoders.encoder import Encoder
from earling.encoders.features import corpus_features
from earling.learners.compute import one_thread_each
from earling.learners.frame_table import Projection, stacked
from earling.learners.tagger import (
    FOLLOWS,
    MANDARIN,
    Description,
    EncoderChoice,
    Tagger,
    TaskModel,
    save_tagger,
)
from earling.mandarin.units import FINALS, INITIALS, UNITS
from earling.synth.nonspeech import nonspeech
from earling.workflows.loading import Source, load_tasks
from earling.workflows.tagger_encoder import TAGGER_ENCODER

LAYER, DIMENSIONS = 12, 384
SHARED = Recipe(
    256, (192,) * 5, 128, 24_000, 12, 2.5e-3, 0.1, dropout=0.18, input_dropout=0.3, masked=0.1
)
CONTOUR = Recipe(48, (96,) * 5, 192, 11_000, 16, 5e-3, 0.05, dropout=0.05)
# Each kind of speech's share of a batch, and how much its tones count for the labeller and the
# judge. The labeller may lean on the word, as a listener does; the judge mostly meets wrong tones.
HEARD = {
    "natural": (4, 1, 0.1),
    "other_voices": (1.5, 1, 0.1),
    "other_tones": (4, 0.15, 1),
    "other_syllables": (1.5, 0.15, 1),
    "said_alone": (1.2, 1, 1),
    "nonspeech": (0.3, 0, 0),
}
TRACKED = {
    "swapped": 8,
    "words": 2,
    "other_tones": 4,
    "other_syllables": 2,
    "other_voices": 0.5,
    "said_alone": 0.3,
}
NONSPEECH_CLIPS = 600
# The weights of a final after a final, as other aligners have it where a syllable has no initial,
# and of any other two phones in a row that no syllable of the corpus allows.
NO_INITIAL, UNHEARD_OF = 1e-2, 1e-4


def example(
    contour: Contour, tiers: Mapping[str, Iterable[Interval]], frames: torch.Tensor | None = None
) -> Example:
    count = len(contour.semitones) + 1 if frames is None else len(frames)
    cues, units = contour.by_frame(networks.GRID.centres(count)), {}
    for task, own in tiers.items():
        rows = [(start, end, networks.CLASSES[task].index(label)) for start, end, label in own]
        units[task] = Units(*np.array(rows, np.int64).reshape(-1, 3).T)
    return Example(torch.from_numpy(cues).bfloat16(), units, frames)


def heard(
    corpora: Mapping[str, Corpus], tracks: Mapping[str, Contour], encoder: Encoder
) -> tuple[Projection, dict[str, list[Example]]]:
    frames = {k: [corpus_features(c, encoder, [LAYER]).layers[LAYER]] for k, c in corpora.items()}
    names = [utterance.id for utterance in corpora["natural"].utterances]
    projection = Projection.fit(frames["natural"], names, DIMENSIONS, smoothing=0)

    def one(kind: str, name: str) -> Example:
        given = corpora[kind].tiers
        tiers = {t: given[t].intervals(name) if given else () for t in networks.CLASSES}
        return example(tracks[name], tiers, projection(stacked(frames[kind], name), 0).bfloat16())

    return projection, {k: [one(k, u.id) for u in c.utterances] for k, c in corpora.items()}


def tracked(corpora: Mapping[str, Corpus], tracks: Mapping[str, Contour]) -> dict[str, list]:
    """Those that have no sound."""
    random = generator(0, "contours")
    made = {
        "swapped": contours.swapped(corpora["natural"], tracks, random),
        "words": contours.word_lists(random),
    }
    return {k: [example(track, {"tone": units}) for track, units in own] for k, own in made.items()}


def follows(corpus: Corpus) -> Floats:
    """A final comes after an initial with which it makes a syllable, and any initial after it."""
    initials, finals, phones = (
        np.isin(UNITS, INITIALS),
        np.isin(UNITS, FINALS),
        corpus.tiers["phone"],
    )
    allowed = np.outer(finals, initials)
    opens = np.flatnonzero(initials[phones.label[:-1]])
    allowed[phones.label[opens], phones.label[opens + 1]] = True
    otherwise = np.where(np.outer(finals, finals), NO_INITIAL, UNHEARD_OF)
    return np.where(allowed, 1, otherwise).astype(np.float32)


def assembled(
    labelled: Labelled, encoder: Encoder, projection: Projection, weights: dict[str, Floats]
) -> Tagger:
    """Not yet calibrated."""
    natural = labelled.splits["train"]
    weights = weights | {"mean": projection.mean.numpy(), f"phone.{FOLLOWS}": follows(natural)}
    weights["projection"] = projection.matrix.float().numpy() @ weights.pop("input.0")
    tasks = {
        name: TaskModel(
            classes=networks.CLASSES[name],
            offsets=networks.OFFSETS[name],
            temperature=1,
            in_context=name == "tone",
            in_sequence=name == "phone",
            **vars(task),
        )
        for name, task in labelled.tasks.items()
    }
    description = Description(
        encoder=EncoderChoice.of(encoder, [LAYER]),
        smoothing=0,
        tasks=tasks,
        talkers=tuple(sorted(natural.speakers)),
        in_context=True,
    )
    return Tagger(description, weights)


def material(natural: Corpus, work: Path, encoder: Encoder) -> tuple[Projection, dict[str, list]]:
    corpora = {"natural": natural, **data.changed_copies(natural, work)}
    tracks = contours.with_ranges(natural, [*corpora.values()][1:], generator(0, "ranges"))
    clips = nonspeech(work / "nonspeech", NONSPEECH_CLIPS)
    corpora["nonspeech"] = replace(natural, utterances=clips, tiers={})
    projection, examples = heard(corpora, tracks | {c.id: Contour.read(c) for c in clips}, encoder)
    return projection, examples | tracked(corpora, tracks)


def trained(examples: Mapping[str, list[Example]]) -> dict[str, Floats]:
    jobs = (
        (networks.shared_network, [Kind(examples[k], *own) for k, own in HEARD.items()], SHARED),
        (networks.contour_network, [Kind(examples[k], own) for k, own in TRACKED.items()], CONTOUR),
    )
    with one_thread_each():
        shared, contour = thread_map(lambda job: job[0](*job[1:]), jobs)
    return shared | contour


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("corpus", "syllables", "work", "--alignments"):
        parser.add_argument(name, type=Path)
    options, encoder = parser.parse_args(), Encoder(TAGGER_ENCODER)
    labelled = load_tasks(Source(options.corpus, alignments=options.alignments))
    projection, examples = material(labelled.splits["train"], options.work, encoder)
    tagger = assembled(labelled, encoder, projection, trained(examples))
    save_tagger(calibrated(tagger, labelled.splits["dev"], syllables(options.syllables)), MANDARIN)


if __name__ == "__main__":
    main()
