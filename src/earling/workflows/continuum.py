"""`earling continuum`."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar, get_args

import numpy as np
import pandas as pd

from earling.acoustics import continuum as pitch
from earling.acoustics import continuum_timing as timing
from earling.acoustics.continuum import ContinuumError, Step
from earling.core import audio
from earling.core.errors import EarlingError
from earling.core.frames import Floats
from earling.core.progress import notice
from earling.core.storage import StrPath, digest, file_digest, write_wav
from earling.core.time import to_seconds
from earling.corpora.files import safe_name
from earling.formats.textgrid import read_textgrid
from earling.perception.stimuli import SHORTEST, SILENT_PEAK
from earling.runs import Run, claim, provenance
from earling.workflows.report import publish

Cue = Literal["pitch", "duration", "vot"]
Found = TypeVar("Found")

LONGEST = 5  # seconds
MOST_STEPS = 100
MARK_VOT = "Mark each lag from burst to voicing on a tier named vot, in a TextGrid of its name."
PEAK = 0.99  # of full scale


class Recording(NamedTuple):
    path: Path
    samples: Floats
    rate: int

    def find(self, what: Callable[[Floats, int], Found]) -> Found:
        try:
            return what(self.samples, self.rate)
        except ContinuumError as error:
            raise EarlingError(f"{self.path}: {error}") from error


def continuum(
    a: StrPath,
    b: StrPath | None = None,
    out: StrPath | None = None,
    *,
    cue: Cue = "pitch",
    steps: int = 9,
    tones: Sequence[str | int] = (),
    pitch_range: Sequence[float] = (),
    overwrite: bool = False,
) -> Run:
    """Make equal steps of one cue, from recording `a` to `b`, as WAV files and a Run in `out`.

    With two `tones` in place of `b`, the pitch of `a` goes from one to the other. `pitch_range`
    then gives the hertz of the lowest and the highest tone level.
    """
    named = [str(tone) for tone in tones]
    _check(b, cue, steps, named, pitch_range)
    if out is None:
        raise EarlingError("Name a folder for the steps with `out`")
    paths = [Path(path) for path in (a, b) if path is not None]
    rate = min(map(audio.sample_rate, paths)) if cue == "vot" else None  # only these are spliced
    recordings = [_read(path, rate) for path in paths]
    with claim(out, overwrite) as folder:
        if named:
            voicing = recordings[0].find(pitch.find_voicing)
            low, high = pitch_range = pitch_range or pitch.tone_range(voicing)
            carrier = recordings[0]
            made = pitch.tone_continuum(carrier.samples, named, steps, carrier.rate, (low, high))
            notice(f"The tones lie between {low:.0f} and {high:.0f} Hz. --pitch-range sets others.")
        else:
            carrier, made = MAKERS[cue](recordings[0], recordings[1], steps)
        allowed = pitch.SEMITONES_ALLOWED if cue == "pitch" else timing.MILLISECONDS_ALLOWED
        _require_accurate(made, allowed, cue, carrier.path)
        series = safe_name("-".join([*(path.stem for path in paths), *named]))
        tables = _tables(made, series, cue, carrier.rate)
        if named and set(named) <= set(pitch.MANDARIN_TONES):
            tables["stimuli"][["first_label", "last_label"]] = named
        settings = {
            "recordings": [str(path) for path in paths],
            "carrier": str(carrier.path),
            "cue": cue,
            "tones": named,
            "pitch_range": [round(float(hertz), 1) for hertz in pitch_range],
            "allowed": allowed,
            "unit": "semitones" if cue == "pitch" else "ms",
        }
        gain = min(1, PEAK / max(np.abs(step.samples).max() for step in made))

        def write(staging: Path) -> None:
            for file, step in zip(tables["stimuli"].file, made, strict=True):
                write_wav(staging / file, gain * step.samples, carrier.rate)

        record = provenance("praat-parselmouth", audio=digest([*map(file_digest, paths)]))
        return publish(Run("continuum", settings, tables, record), folder, write, [folder.path])


def _check(
    b: StrPath | None, cue: str, steps: int, tones: Sequence[str], hertz: Sequence[float]
) -> None:
    if cue not in get_args(Cue):
        raise EarlingError(f"--cue must be one of: {', '.join(get_args(Cue))}")
    if not 2 <= steps <= MOST_STEPS:
        raise EarlingError(f"--steps must be from 2 to {MOST_STEPS}")
    if (b is None) != bool(tones):
        raise EarlingError("Give two recordings, or else one recording and --tones, as in 1,2")
    if tones and (len(tones) != 2 or tones[0] == tones[1] or cue != "pitch"):
        raise EarlingError("--tones takes two different tones, as in 1,2, and varies only pitch")
    if hertz and not (tones and len(hertz) == 2 and 50 <= hertz[0] < hertz[1] <= 800):
        raise EarlingError("--pitch-range goes with --tones, and lies in 50 to 800 Hz: 120,220")


def _read(path: Path, rate: int | None) -> Recording:
    if not SHORTEST <= (seconds := to_seconds(audio.duration(path))) <= LONGEST:
        raise EarlingError(
            f"{path} lasts {seconds:.2f} s. Give one word, of {SHORTEST} to {LONGEST} s."
        )
    rate = rate or audio.sample_rate(path)
    if (samples := audio.read(path, rate=rate)).std() < SILENT_PEAK / 10:
        raise EarlingError(f"{path} is silent; record or export it again")
    return Recording(path, samples, rate)


def _pitch(a: Recording, b: Recording, steps: int) -> tuple[Recording, list[Step]]:
    """The first recording carries the steps, unless it is too creaky and the second is not."""
    voicings, attempts = [own.find(pitch.find_voicing) for own in (a, b)], []
    first, last = (voicing.semitones for voicing in voicings)
    _require_different(np.abs(first - last).max(), pitch.SEMITONES_ALLOWED, "pitch", "semitones")
    for own, voicing in zip((a, b), voicings, strict=True):
        made = pitch.pitch_continuum(own.samples, voicing, first, last, steps, own.rate)
        missed = sum(step.error > pitch.SEMITONES_ALLOWED for step in made)
        attempts.append(((missed, sum(np.isnan(step.measured).sum() for step in made)), own, made))
        if not any(attempts[-1][0]):
            break
    _, carrier, made = min(attempts, key=lambda attempt: attempt[0])
    if carrier is b:
        notice(f"The steps are made from {b.path}, whose voicing is steadier than {a.path}'s")
    return carrier, made


def _duration(a: Recording, b: Recording, steps: int) -> tuple[Recording, list[Step]]:
    first, last = (own.find(timing.vowel_of) for own in (a, b))
    apart = 1000 * abs(first.end - first.start - last.end + last.start)
    _require_different(apart, timing.MILLISECONDS_ALLOWED, "vowel duration", "ms")
    return a, a.find(partial(timing.duration_continuum, vowel=first, other=last, steps=steps))


def _vot(a: Recording, b: Recording, steps: int) -> tuple[Recording, list[Step]]:
    first, last = (own.find(partial(timing.find_stop, marks=_marks(own.path))) for own in (a, b))
    for own, stop in ((a, first), (b, last)):
        if not stop.marked:
            notice(f"{own.path}: a burst at {stop.burst:.3f} s, and a VOT of {stop.vot:.0f} ms")
    _require_different(abs(first.vot - last.vot), timing.MILLISECONDS_ALLOWED, "VOT", "ms")
    return a if first.vot < last.vot else b, timing.vot_continuum(first, last, steps, a.rate)


def _marks(recording: Path) -> tuple[float, float] | None:
    """The burst and the start of voicing, from the tier `vot` of a TextGrid beside it."""
    grid = recording.with_suffix(".TextGrid")
    tiers = read_textgrid(grid) if grid.is_file() else []
    marks = [mark for tier in tiers if tier.name.lower() == "vot" for mark in tier.intervals]
    if not marks:
        return None
    if len(marks) > 1 or marks[0].start == marks[0].end:
        raise EarlingError(
            f"{grid}: label just one interval on the tier vot, from burst to voicing"
        )
    notice(f"Using the stop that is marked in {grid}")
    start, end = to_seconds(marks[0].start), to_seconds(marks[0].end)
    return (end, start) if marks[0].label.lower().startswith(("neg", "pre")) else (start, end)


MAKERS = {"pitch": _pitch, "duration": _duration, "vot": _vot}


def _require_different(apart: float, least: float, cue: str, unit: str) -> None:
    if apart <= least:
        raise EarlingError(
            f"The recordings differ by only {apart:.1f} {unit} in {cue}. Choose another --cue, "
            "or other recordings."
        )


def _require_accurate(made: Sequence[Step], allowed: float, cue: str, carrier: Path) -> None:
    unit = "semitones" if cue == "pitch" else "ms"
    advice = MARK_VOT if cue == "vot" else "Use a recording with less noise or creak."
    if missed := [
        f"step {number} " + (f"by {own.error:.1f}" if own.error < np.inf else "is not measurable")
        for number, own in enumerate(made, 1)
        if own.error > allowed
    ]:
        raise EarlingError(
            f"Measured again, some steps from {carrier} miss their {cue} by more than {allowed} "
            f"{unit}: {', '.join(missed[:10])}. {advice}"
        )


def _tables(made: Sequence[Step], series: str, cue: str, rate: int) -> dict[str, pd.DataFrame]:
    numbers = range(1, len(made) + 1)
    files = [f"{series}-{number:0{len(str(len(made)))}}.wav" for number in numbers]
    stimuli = pd.DataFrame({"file": files, "series": series, "step": numbers, "cue": cue})
    points = pd.DataFrame(
        (number, point, *values)
        for number, step in zip(numbers, made, strict=True)
        for point, values in enumerate(zip(step.planned, step.measured, strict=True), 1)
    ).set_axis(["step", "point", "planned", "measured"], axis=1)
    if cue == "pitch":
        points[["planned", "measured"]] = 2 ** (points[["planned", "measured"]] / 12)
    else:
        stimuli[f"{cue}_ms"] = points.planned.round(1)
    results = stimuli[["file", "step"]].assign(
        seconds=[len(step.samples) / rate for step in made],
        error=[round(step.error, 3) for step in made],
    )
    plan = points.round(2).assign(unit="Hz" if cue == "pitch" else "ms")
    return {"stimuli": stimuli, "plan": plan, "results": results}
