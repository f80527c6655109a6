"""Does a learner treat a pitch continuum between two tones as two categories?"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice, zip_longest

import numpy as np
import pandas as pd

from earling.acoustics import continuum
from earling.core import audio
from earling.core.corpus import Corpus, Utterance
from earling.core.frames import Floats
from earling.core.time import SAMPLE_RATE, TICKS_PER_SECOND
from earling.encoders.arithmetic import FASTEST, Arithmetic
from earling.learners import psychometrics
from earling.learners.bootstrap import Estimate, bounds, ratio
from earling.learners.inference import Posteriors, shared_frames
from earling.learners.tagger import Tagger

# From the first tone to each of these, in Chao's numerals as they are in running speech.
TARGETS = {"2": "35", "4": "52"}
STEPS, SYLLABLES, FEWEST_SYLLABLES = np.arange(1, 10), 24, 3
SHORTEST, CONTEXT = 180_000, 600_000  # ticks: of a syllable, and of its sentence on each side
MOST_ERROR = 0.5  # semitones from a step's plan, at any of ten places
ENCODER = "encoder", "no labels"  # the frames that the first tagger reads, before any learning
KEY = ["learner", "condition", "continuum"]
Series = tuple[Utterance, int, int, dict[str, list[Floats]]]  # a syllable's span, and its steps


def continuum_tables(
    taggers: Mapping[tuple[str, str], Tagger], scored: Corpus, arithmetic: Arithmetic = FASTEST
) -> dict[str, pd.DataFrame]:
    """For taggers by learner and condition. None, if the corpus has too few level tones."""
    series = list(islice(_series(scored), SYLLABLES))
    if len(series) < FEWEST_SYLLABLES:
        return {}
    shares, vectors = _responses(taggers, series, arithmetic)
    curves, summary, first = [], [], next(iter(taggers))
    for target in TARGETS:
        for learner in (*taggers, ENCODER):
            key, labelled = (*learner, f"1 to {target}"), learner != ENCODER
            own = shares[learner if labelled else first, target]
            fit = psychometrics.fit_curve(STEPS, own)
            distances = psychometrics.two_step_distances(vectors[learner, target])
            peak, plain = (
                _peak(psychometrics.two_step_distances(vectors[name, target]), fit.boundary.value)
                for name in (learner, ENCODER)
            )
            measures = {"peak": bounds(peak)}
            if labelled:
                measures = {**fit._asdict(), **measures, "peak gain": bounds(peak - plain)}
            summary += [(*key, name, *found, len(series)) for name, found in measures.items()]
            relative = np.r_[np.nan, distances.mean(axis=0) / distances.mean(), np.nan]
            share = own.mean(axis=0) if labelled else np.full(len(STEPS), np.nan)
            curves += [(*key, *point) for point in zip(STEPS, share, relative, strict=True)]
    return {
        "continua": pd.DataFrame(summary, columns=[*KEY, "measure", "value", "low", "high", "n"]),
        "continuum_curves": pd.DataFrame(curves, columns=[*KEY, "step", "share", "distance"]),
    }


def _peak(distances: np.ndarray, boundary: float) -> Estimate:
    """Two-step distances across the boundary, relative to those within a category."""
    pairs = [psychometrics.between_and_within(STEPS, own, boundary) for own in distances]
    return ratio(*psychometrics.resampled_means(pairs).T)


def _responses(
    taggers: Mapping[tuple[str, str], Tagger], series: list[Series], arithmetic: Arithmetic
) -> tuple[dict[tuple, np.ndarray], dict[tuple, np.ndarray]]:
    """By learner and target, for each series and step: the target's share, and a representation."""
    stimuli = {
        replace(source, id=f"{number} {target} {step}", speaker=""): (target, start, end, samples)
        for number, (source, start, end, made) in enumerate(series)
        for target, steps in made.items()
        for step, samples in enumerate(steps)
    }
    names = {" ".join(key): key for key in taggers}
    shares, vectors = defaultdict(list), defaultdict(list)
    named = {name: taggers[key] for name, key in names.items()}
    for name, chunk, grid, frames in shared_frames(
        named, list(stimuli), lambda u: stimuli[u][3], arithmetic
    ):
        (target, start, end, _), tagger = stimuli[chunk], named[name]
        posteriors, centre = Posteriors(tagger, chunk, grid, frames), np.array([(start + end) // 2])
        (found,) = posteriors.by_unit("tone", np.array([start]), np.array([end]))
        pair = map(tagger.classes["tone"].index, ("1", target))
        shares[names[name], target].append(psychometrics.second_share(found, *pair))
        vectors[names[name], target].append(posteriors.representation("tone", centre)[0])
        if name == next(iter(names)):
            rows = grid.nearest(centre) + np.array(tagger.tasks["tone"].offsets)
            vectors[ENCODER, target].append(frames[rows.clip(0, len(frames) - 1)].ravel())
    shape = len(series), len(STEPS)
    return (
        {key: np.reshape(own, shape) for key, own in shares.items()},
        {key: np.reshape(own, (*shape, -1)) for key, own in vectors.items()},
    )


def _series(scored: Corpus) -> Iterator[Series]:
    """Long first tones, from each talker in turn, whose steps all came out as planned."""
    by_talker: dict[str, list[tuple[Utterance, int, int]]] = defaultdict(list)
    for utterance in scored.utterances:
        units = scored.tiers["tone"].intervals(utterance.id)
        own = [(a, b) for a, b, tone in units if tone == "1" and b - a >= SHORTEST]
        by_talker[utterance.speaker] += [(utterance, *span) for span in own]
    candidates = filter(None, chain.from_iterable(zip_longest(*by_talker.values())))
    for utterance, start, end in islice(candidates, 5 * SYLLABLES):
        origin = max(0, start - CONTEXT)
        last = min(utterance.end, utterance.start + end + CONTEXT)
        source, span = (
            replace(utterance, start=utterance.start + origin, end=last),
            (start - origin, end - origin),
        )
        if made := _steps(audio.read_utterance(source), *span):
            yield source, *span, made


def _steps(samples: Floats, start: int, end: int) -> dict[str, list[Floats]] | None:
    first, stop = (ticks * SAMPLE_RATE // TICKS_PER_SECOND for ticks in (start, end))
    try:
        voicing = continuum.find_voicing(samples[first:stop])
    except continuum.ContinuumError:
        return None
    hertz, made = continuum.tone_range(voicing), {}
    for target, numerals in TARGETS.items():
        ends = (continuum.tone_contour(tone, hertz) for tone in ("55", numerals))
        steps = continuum.pitch_continuum(
            samples[first:stop], voicing, next(ends), next(ends), len(STEPS), SAMPLE_RATE
        )
        if any(step.error > MOST_ERROR for step in steps):
            return None
        made[target] = [np.r_[samples[:first], step.samples, samples[stop:]] for step in steps]
    return made
