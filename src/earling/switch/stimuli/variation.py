"""What if one talker's pitch or duration varied? The paper predicts a gain in section 3.2.2."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import soxr

from earling.acoustics.pitch import track_pitch
from earling.acoustics.resynthesis import resynthesise
from earling.acoustics.vowel import PITCH_RANGE, STEADY
from earling.core.frames import Floats
from earling.core.seeds import generator
from earling.core.time import SAMPLE_RATE
from earling.switch.stimuli import export
from earling.switch.stimuli.measurement import sources
from earling.switch.stimuli.patterns import activate, respond
from earling.switch.stimuli.scales import Scale

VARIANTS = 10  # of each word
RECORDED = "as recorded"
# Each change is spread evenly over its range. Pitch goes mostly up, as in speech to infants.
SEMITONES, GLIDE, STRETCH = (-3, 8), (-5, 5), (0.7, 1.6)  # a glide is semitones over the vowel
UNCHANGED = {"semitones": 0.0, "glide": 0.0, "stretch": 1.0}
PIVOT = sum(STEADY) / 2  # of the vowel: a glide leaves the pitch as it is where F0 is measured


def variants(
    cues: pd.DataFrame, talker: str, scales: Mapping[str, Scale], fixed: Sequence[str], seed: int
) -> pd.DataFrame:
    """Copies of a talker's rows, with the `change` that each belongs to and its amounts.

    Both words get the same amounts, so that none gives a word away. Cues that are `fixed`, since
    they separate the words, stay as they are.
    """
    rng = generator(seed, "variation")
    amounts = {
        "semitones": np.linspace(*SEMITONES, VARIANTS),
        "glide": rng.permutation(np.linspace(*GLIDE, VARIANTS)),
        "stretch": rng.permutation(np.geomspace(*STRETCH, VARIANTS)),
    }
    free = set(scales) - set(fixed) - ({"f0_slope"} if "f0_dip" in fixed else set())
    pitch = [name for name, cue in (("semitones", "f0"), ("glide", "f0_slope")) if cue in free]
    duration = ["stretch"] if "duration_ms" in free else []
    changes = {
        "pitch": pitch,
        "duration": duration,
        "both": pitch and duration and pitch + duration,
    }
    own = cues[cues["talker"] == talker]
    parts = [
        rows.iloc[np.arange(VARIANTS) % len(rows)].assign(
            change=change, **(UNCHANGED | {name: amounts[name].round(2) for name in names})
        )
        for change, names in changes.items()
        if names
        for _, rows in own.groupby("word")
    ]
    return pd.concat([own.assign(change=RECORDED, **UNCHANGED), *parts], ignore_index=True)


def predict_variation(
    varied: pd.DataFrame,
    cues: pd.DataFrame,
    words: Sequence[str],
    scales: Mapping[str, Scale],
    voice: bool,
) -> pd.DataFrame:
    """`progress` is how far the mismatch falls: 1 is all the way to the many-talker reference's."""
    seconds = varied["duration_ms"].fillna(250) / 1000
    changed = varied.assign(
        f0=varied["f0"] * 2 ** (varied["semitones"] / 12),
        f0_slope=(varied["f0_slope"] + varied["glide"] / seconds) / varied["stretch"],
        duration_ms=varied["duration_ms"] * varied["stretch"],
        talker=pd.factorize(varied["change"])[0],
    )
    # Each change counts as a talker. The real ones follow, to fill any cue that this one lacks.
    tokens = activate(pd.concat([changed, cues], ignore_index=True), words, scales, voice)
    names = varied["change"].unique()
    found, bracket = respond(tokens.means[: len(names)], tokens.means[: len(names)]), tokens.bracket
    needed = found.mismatch[0] - bracket.floor
    return pd.DataFrame(
        {
            "change": names,
            "talker": varied["talker"].iloc[0],
            **found._asdict(),
            "share": bracket.share(*found),
            "progress": (found.mismatch[0] - found.mismatch) / needed if needed > 0 else np.nan,
        }
    )


def write_variation(folder: Path, varied: pd.DataFrame, seed: int) -> None:
    """A set for each change, in a folder of its name."""
    for change, rows in varied[varied["change"] != RECORDED].groupby("change"):
        sounds, rate = export.trimmed(rows)
        listed = rows[["word", "talker", *UNCHANGED]].assign(source=sources(rows))
        export.write_set(folder / str(change), listed, [*_changed(rows, sounds, rate)], rate, seed)


def _changed(rows: pd.DataFrame, sounds: Sequence[Floats], rate: int) -> Iterator[Floats]:
    """Only the vowel is stretched, which leaves VOT and the consonants as they were."""
    for row, sound in zip(rows.to_dict("records"), sounds, strict=True):
        start, end = (row[f"vowel_{edge}"] - row["word_start"] for edge in ("start", "end"))
        hertz = stretch = None
        if row["semitones"] or row["glide"]:
            times, f0 = track_pitch(soxr.resample(sound, rate, SAMPLE_RATE), 0.01, *PITCH_RANGE)
            shift = row["semitones"] + row["glide"] * ((times - start) / (end - start) - PIVOT)
            inside = np.isfinite(f0) & (times >= start) & (times <= end)
            hertz = zip(times[inside], (f0 * 2 ** (shift / 12))[inside], strict=True)
        if row["stretch"] != 1:
            edges = start, start + 0.002, end - 0.002, end
            stretch = zip(edges, (1, row["stretch"], row["stretch"], 1), strict=True)
        yield resynthesise(sound, hertz, stretch, rate, PITCH_RANGE)
