"""What a paper's figures show: mean contours, the vowel space and VOT."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from earling.acoustics.pitch import Floats
from earling.measurement.inventory import PINYIN_MONOPHTHONGS

MOST_TONES = 12
LEAST_TURN = 0.5  # of Chao's five levels, for a dip or a peak to be written


def grouping(syllables: pd.DataFrame) -> str:
    """The column whose values each get a mean contour, if any has few enough."""
    for column in ("surface_tone", "tone"):
        if (syllables[column] != "").any():
            return column
    return "label" if syllables.label.nunique() <= MOST_TONES else ""


def summaries(tables: Mapping[str, pd.DataFrame], inventory: str) -> dict[str, pd.DataFrame]:
    syllables = tables["syllables"].filter(regex="tone$|^(speaker|label|f0_mean|flag)$")
    syllables = syllables.astype(dict.fromkeys(syllables.columns.drop(["f0_mean", "flag"]), str))
    phones = tables["phones"].filter(regex=r"^(f\d(_z)?|vot_ms|phone|kind|flag)$")
    phones = phones.astype({"phone": str})
    return {
        **_contours(syllables, tables["tracks"]),
        "vowels": _vowels(phones, inventory),
        "stops": _stops(phones),
        "results": _results(syllables, phones),
    }


def _contours(syllables: pd.DataFrame, tracks: pd.DataFrame) -> dict[str, pd.DataFrame]:
    by, points = grouping(syllables), int(tracks.point.max())
    tone = syllables[by].rename("tone") if by else pd.Series("", syllables.index, name="tone")
    common = tone[tone != ""].value_counts().index[:MOST_TONES]
    kept = tone.isin(common) & ~syllables.flag.str.contains("outlying")
    columns = pd.RangeIndex(1, points + 1, name="point")
    z = pd.DataFrame(tracks.f0_z.to_numpy(float).reshape(-1, points), columns=columns)[kept]
    own = z.groupby([syllables.speaker[kept], tone[kept]])
    talkers = pd.DataFrame({"n": own.count().stack(), "f0_z": own.mean().stack()}).reset_index()
    talkers = talkers[talkers.n > 0]
    # Each talker counts once, however much they said.
    means = talkers.groupby(["tone", "point"], as_index=False).agg(
        talkers=("n", "size"), n=("n", "sum"), f0_z=("f0_z", "mean"), se=("f0_z", "sem")
    )
    talkers["chao"], means["chao"] = "", _chao(means, points)
    for _, rows in talkers.groupby("speaker"):
        talkers.loc[rows.index, "chao"] = _chao(rows, points)
    contexts = []
    for side in ("previous", "next"):
        other = syllables[f"{side}_{by if 'tone' in by else 'tone'}"][kept].rename("neighbour")
        own = z.groupby([tone[kept], other.where(other.isin(common))])
        found = pd.DataFrame({"n": own.count().stack(), "f0_z": own.mean().stack()})
        contexts.append(found.reset_index().assign(side=side))
    found = {"tones": means, "talker_tones": talkers, "tone_contexts": pd.concat(contexts)}
    return {name: table.round(3).reset_index(drop=True) for name, table in found.items()}


def _chao(contours: pd.DataFrame, points: int) -> list[str]:
    """Five equal levels span the tones' mean contours, whose edges the consonants disturb."""
    tones, height = contours.tone.to_numpy(), contours.f0_z.to_numpy()
    inner = np.abs((contours.point.to_numpy() - 0.5) / points - 0.5) < 0.4
    if len(set(tones[inner])) < 2 or points < 3 or not np.ptp(height[inner]):
        return [""] * len(tones)
    levels = 5 * (height - height[inner].min()) / np.ptp(height[inner])
    numerals = {tone: _numerals(levels[inner & (tones == tone)]) for tone in set(tones[inner])}
    return [numerals.get(tone, "") for tone in tones]


def _numerals(levels: Floats) -> str:
    ends = levels[[0, -1]]
    dip, peak = ends.min() - levels.min(), levels.max() - ends.max()
    turn = [levels.min() if dip > peak else levels.max()] if max(dip, peak) > LEAST_TURN else []
    return "".join(str(min(int(level) + 1, 5)) for level in (ends[0], *turn, ends[1]))


def _vowels(phones: pd.DataFrame, inventory: str) -> pd.DataFrame:
    kept = phones[phones.f2.notna() & ~phones.flag.str.contains("outlying")]
    own = kept.groupby("phone")
    means = own[["f1", "f2", "f3", "f1_z", "f2_z"]].mean()
    away = kept[["f1_z", "f2_z"]] - own[["f1_z", "f2_z"]].transform("mean")
    table = means.assign(
        n=own.size(),
        f1_z_sd=own.f1_z.std(),
        f2_z_sd=own.f2_z.std(),
        covariance=(away.f1_z * away.f2_z).groupby(kept.phone).sum() / (own.f1_z.count() - 1),
        drawn=means.index.isin(PINYIN_MONOPHTHONGS) | (inventory != "pinyin"),
    )
    return table.sort_values("n", ascending=False).round(3).reset_index()


def _stops(phones: pd.DataFrame) -> pd.DataFrame:
    stops = phones[(phones.kind == "stop") & ~phones.flag.str.contains("not before")]
    own = stops.groupby("phone").vot_ms
    shares = {"p5": 0.05, "p25": 0.25, "median": 0.5, "p75": 0.75, "p95": 0.95}
    table = pd.DataFrame({name: own.quantile(share) for name, share in shares.items()})
    prevoiced = (stops.vot_ms < 0).groupby(stops.phone).sum()
    table = table.assign(tokens=own.size(), n=own.count(), prevoiced=prevoiced)
    return table.sort_values("median").round(1).reset_index()


def _results(syllables: pd.DataFrame, phones: pd.DataFrame) -> pd.DataFrame:
    vowels = phones[phones.kind.isin(["vowel", ""])]
    stops = phones[(phones.kind == "stop") & ~phones.flag.str.contains("not before")]
    rows = [
        (
            name,
            len(table),
            table[column].count(),
            (table[column].notna() & ~table.flag.isin(["", "no pitch"])).sum(),
        )
        for name, table, column in (
            ("pitch", syllables, "f0_mean"),
            ("formants", vowels, "f2"),
            ("VOT", stops, "vot_ms"),
        )
    ]
    return pd.DataFrame(rows, columns=["measure", "tokens", "measured", "flagged"])
