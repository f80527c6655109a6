"""Measured tokens as tidy tables: normalised by talker, and with each doubt's reason."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from earling.core.corpus import Utterance
from earling.core.time import TICKS_PER_SECOND
from earling.measurement.flags import Flag, reasons
from earling.measurement.signal import Measurer
from earling.measurement.tokens import Tokens

FORMANTS = ["f1", "f2", "f3"]
FEWEST = 8  # tokens, from which to take a spread
FAINT = 30  # dB below the talker's median syllable
OUTLYING = 4  # robust standard deviations
# The least spreads, so that nothing stands out among tokens that are all alike.
PITCH_SPREAD, FORMANT_SPREAD, VOT_SPREAD = 2.5, 0.1, 12  # semitones, log units, milliseconds
CONTEXT = ["tone", "surface_tone", "previous_tone", "next_tone"]
CONTEXT += ["previous_surface_tone", "next_surface_tone", "place_in_word", "syllables_in_word"]
CONTEXT += ["place_in_phrase", "syllables_in_phrase", "speech_rate"]
NEIGHBOURS = ["word", "previous_phone", "next_phone"]
DECIMALS = {
    **dict.fromkeys(["f0", "f0_hz", "f0_mean", "f0_min", "f0_max", "intensity_db"], 1),
    **dict.fromkeys(["f0_semitones", "f0_z", "f1_z", "f2_z", "f3_z", "creak_share"], 2),
    **dict.fromkeys(["time", "burst", "voicing_onset"], 4),
    **dict.fromkeys(FORMANTS, 0),
}


def token_tables(
    tokens: Tokens, measured: Measurer, utterances: Sequence[Utterance]
) -> dict[str, pd.DataFrame]:
    syllables = _identified(tokens.syllables, utterances)
    syllables = syllables.join(tokens.syllables[CONTEXT + NEIGHBOURS + tokens.extra])
    syllables = syllables.assign(**measured.syllables)
    phones = _identified(tokens.phones, utterances).assign(**measured.phones)
    phones = phones.join(tokens.phones[["phone", "kind", *NEIGHBOURS, *tokens.extra]])
    holder = syllables[["label", "start", *CONTEXT]].reindex(tokens.phones.in_syllable)
    holder = holder.rename(columns={"label": "syllable", "start": "syllable_start"})
    phones = phones.join(holder.set_axis(phones.index))
    doubts = _outliers(syllables, phones)
    talkers = _talkers(syllables, phones, measured)
    tracks = _tracks(syllables, measured, talkers)
    for name in FORMANTS:
        mean, spread = (phones.speaker.map(talkers[f"{name}_{x}"]) for x in ("mean", "sd"))
        phones[f"{name}_z"] = (phones[name] - mean.astype(float)) / spread.astype(float)
    flagged = _flagged(syllables, phones, doubts, tokens, utterances)
    tables = {"syllables": syllables, "phones": phones}
    leading = {"syllables": ["tone", "surface_tone"], "phones": [*FORMANTS, "vot_ms"]}
    for name, table in tables.items():
        first, last = [*table.columns[:5], *leading[name]], ["recording", "flag"]
        order = [*first, *table.columns.drop(first + last), *last]
        for column in table.columns.intersection(list(DECIMALS)):
            table[column] = table[column].round(DECIMALS[column])
        tables[name] = table.assign(flag=reasons(table.flag))[order]
    return tables | {
        "tracks": tracks,
        "talkers": talkers.round(2).reset_index(),
        "flagged": flagged,
    }


def _identified(tokens: pd.DataFrame, utterances: Sequence[Utterance]) -> pd.DataFrame:
    def each(field: str) -> pd.Categorical:
        return pd.Categorical([getattr(utterance, field) for utterance in utterances])[tokens.u]

    ticks = tokens.end - tokens.start
    return pd.DataFrame(
        {
            "utterance": each("id"),
            "speaker": each("speaker"),
            "start": tokens.start / TICKS_PER_SECOND,
            "end": tokens.end / TICKS_PER_SECOND,
            "label": tokens.label,
            "duration_ms": ticks.where(ticks > 0) / 1000,
            "recording": each("recording"),
        }
    )


def _distance(values: pd.Series, groups: pd.Series, least_spread: float) -> pd.Series:
    """From the median of the value's group, in robust standard deviations."""
    away = (values - values.groupby(groups, observed=True).transform("median")).abs()
    own = away.groupby(groups, observed=True)
    spread = (1.4826 * own.transform("median")).clip(least_spread)
    return (away / spread).where(own.transform("count") >= FEWEST)


def _outliers(syllables: pd.DataFrame, phones: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """Flags them, and gives the distance of every syllable and every phone."""
    pitch = _distance(12 * np.log2(syllables.f0_mean), syllables.speaker, PITCH_SPREAD)
    logs = np.log(phones[["f1", "f2"]])
    size = (logs - logs.groupby(phones.phone, observed=True).transform("median")).mean(axis=1)
    logs = logs.sub(size.groupby(phones.speaker, observed=True).transform("median"), axis=0)
    vowel = np.fmax(*(_distance(logs[name], phones.phone, FORMANT_SPREAD) for name in logs))
    # A voiced stop may be prevoiced or not, so leads and lags are judged apart.
    stop = _distance(phones.vot_ms.where(phones.vot_ms >= 0), phones.phone, VOT_SPREAD)
    syllables["flag"] |= (pitch > OUTLYING) * int(Flag.OUTLYING_PITCH)
    phones["flag"] |= (vowel > OUTLYING) * int(Flag.OUTLYING_FORMANTS)
    phones["flag"] |= (stop > OUTLYING) * int(Flag.OUTLYING_VOT)
    usual = syllables.intensity_db.groupby(syllables.speaker.astype(str)).median()
    for table, value in ((syllables, "f0_mean"), (phones, "f2")):
        faint = table.intensity_db < table.speaker.astype(str).map(usual) - FAINT
        table["flag"] |= (faint & table[value].notna()) * int(Flag.FAINT)
    return pitch, np.fmax(vowel, stop)


def _talkers(syllables: pd.DataFrame, phones: pd.DataFrame, measured: Measurer) -> pd.DataFrame:
    """Each one's settings, and the statistics that normalise their tokens, less the outlying."""
    talkers = pd.DataFrame(measured.talkers.values(), pd.Index(measured.talkers, name="speaker"))
    talkers = talkers.drop(columns="usual_pitch").sort_index()
    talkers.insert(
        0, "syllables", syllables.speaker.value_counts().reindex(talkers.index).fillna(0)
    )
    usual = (syllables.flag & int(Flag.OUTLYING_PITCH) == 0).to_numpy()
    points = pd.Series(12 * np.log2(measured.tracks["f0_hz"][usual].ravel(), dtype=float))
    speakers = syllables.speaker[usual].array.repeat(measured.tracks["f0_hz"].shape[1])
    pitch = (
        points.groupby(speakers, observed=True)
        .agg(["median", "mean", "std", "count"])
        .reindex(talkers.index)
    )
    talkers["f0_median"] = (2 ** (pitch["median"] / 12)).round(2)
    talkers["semitones_mean"] = pitch["mean"] - pitch["median"]
    talkers["semitones_sd"] = pitch["std"].where((pitch["count"] >= FEWEST) & (pitch["std"] > 0.01))
    vowels = phones[phones.flag & int(Flag.OUTLYING_FORMANTS) == 0].groupby(
        "speaker", observed=True
    )
    for name in FORMANTS:
        own = vowels[name].agg(["mean", "std", "count"]).reindex(talkers.index)
        talkers[f"{name}_mean"] = own["mean"]
        talkers[f"{name}_sd"] = own["std"].where((own["count"] >= 3) & (own["std"] > 0))
    return talkers.astype({"syllables": int})


def _tracks(syllables: pd.DataFrame, measured: Measurer, talkers: pd.DataFrame) -> pd.DataFrame:
    """No column but the two that identify a syllable is in both, so they merge cleanly."""
    own, (count, points) = talkers.reindex(syllables.speaker), measured.tracks["time"].shape
    found = measured.tracks

    def of_talker(name: str) -> np.ndarray:
        return own[[name]].to_numpy(np.float32)

    semitones = 12 * np.log2(found["f0_hz"] / of_talker("f0_median"))
    columns = {
        "time": found["time"],
        "f0_hz": found["f0_hz"],
        "f0_semitones": semitones,
        "f0_z": (semitones - of_talker("semitones_mean")) / of_talker("semitones_sd"),
        **{name: found[name] for name in FORMANTS},
        **{f"{f}_z": (found[f] - of_talker(f"{f}_mean")) / of_talker(f"{f}_sd") for f in FORMANTS},
    }
    for name, values in columns.items():
        values.round(DECIMALS[name], out=values)  # in place: this is the largest table by far
    table = {
        "utterance": syllables.utterance.array.repeat(points),
        "start": syllables.start.to_numpy().repeat(points),
        "point": np.tile(np.arange(1, points + 1, dtype=np.int16), count),
        **{name: values.ravel() for name, values in columns.items()},
        "creak": found["creak"].ravel(),
    }
    return pd.DataFrame(table, copy=False)


def _flagged(
    syllables: pd.DataFrame,
    phones: pd.DataFrame,
    distances: tuple[pd.Series, pd.Series],
    tokens: Tokens,
    utterances: Sequence[Utterance],
) -> pd.DataFrame:
    """Worst first: values far from their like, then other doubtful ones, and then empty cells."""
    files = pd.Categorical([str(utterance.audio.absolute()) for utterance in utterances])
    is_stop = phones.kind == "stop"
    measures = (
        (syllables, tokens.syllables, "pitch", syllables.f0_mean),
        (
            phones,
            tokens.phones,
            np.where(is_stop, "VOT", "formants"),
            phones.vot_ms.fillna(phones.f2),
        ),
    )
    parts = []
    for (table, given, measure, value), distance in zip(measures, distances, strict=True):
        part = table[["utterance", "speaker", "start", "end", "label"]].assign(
            measure=measure,
            value=value.round(),
            distance=distance.round(1),
            flag=reasons(table.flag),
            file=files[given.u],
        )
        doubtful = table.flag & ~int(Flag.NOT_BEFORE_A_VOWEL | Flag.NO_PITCH) > 0
        parts.append(
            part[doubtful & (table is syllables or is_stop | phones.kind.isin(["vowel", ""]))]
        )
    return pd.concat(parts).sort_values(["distance", "value"], ascending=False, ignore_index=True)
