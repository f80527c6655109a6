"""The report of `earling switch stimuli`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import quote

import pandas as pd
from markupsafe import Markup

from earling.report.page import Chapter, Figures, fill, in_turn
from earling.report.stimuli import plots
from earling.report.tagging import strips
from earling.runs import Run
from earling.switch.stimuli import export
from earling.switch.stimuli.measurement import sources
from earling.switch.stimuli.patterns import SEVERAL
from earling.switch.stimuli.scales import SCALES
from earling.switch.stimuli.variation import RECORDED, VARIANTS

Values = dict[str, Any]
LISTED_COUNTS = (1, 2, 3, 4, 6, 8, 12, 18, 24, 36, 48)
MOST_LISTED = 200  # rows to check
FAIR = 0.4  # the least score at which the report suggests playing a set
BOUND = 0.1  # of the bracket: a cue that adds so much to the mismatch is worth naming


def chapter(runs: Sequence[Run]) -> Chapter:
    sets = sorted((_values(*own) for run in runs for own in _sets(run)), key=_rank)
    pairs = dict.fromkeys(" and ".join(own["settings"]["words"]) for own in sets)
    title = f"Which recordings of {next(iter(pairs))} should infants hear?"
    parts = [_body(own, number, len(sets) > 1) for number, own in enumerate(sets, 1)]
    if len(sets) > 1:
        title = "Which set of stimuli should infants hear?"
        parts.insert(0, (fill("stimuli-sets.html", sets=sets), parts[0][1]))
    return in_turn(title, parts)


def _sets(run: Run) -> Iterator[tuple[str, Run]]:
    """A Run of several sets has each one's settings, and its name in every row."""
    for name, settings in run.settings.get("sets", {}).items():
        own = {key: t[t["set"] == name] if "set" in t else t for key, t in run.tables.items()}
        tables = {key: table for key, table in own.items() if len(table)}
        yield name, replace(run, settings=settings, tables=tables)
    if "sets" not in run.settings:
        yield str(run.path), run


def _rank(values: Values) -> tuple[float, ...]:
    """Of two suggested sets that score alike, the safer comes from talkers who all do well."""
    if not (best := values["best"]):
        return (2,)
    scores = best["share"], values["counts"][-1]["share"]
    doubtful = values["few"] or best["share"] < FAIR  # a few tokens may score well by accident
    return doubtful, *(-round(score, 1) for score in scores), -best.get("margin", 0)


def _values(name: str, run: Run) -> Values:
    def records(table: str) -> list[Any]:
        return run.tables[table].to_dict("records") if table in run.tables else []

    outcomes, cues = run.tables["outcomes"], run.tables["cues"]
    used = cues[~cues["talker"].isin(run.settings["unpaired_talkers"])]
    familiar = outcomes[outcomes["voice"] == "heard"]
    talkers = int(familiar["talkers"].max())
    shown = familiar["talkers"].isin([*LISTED_COUNTS, talkers]) | familiar["enough"]
    counts = familiar[shown].to_dict("records")
    evidence = [
        row
        | {"meaning": SCALES[row["cue"]].meaning if row["cue"] in SCALES else row["cue"]}
        | {"higher": _higher(used, row["cue"], run.settings["words"])}
        for row in sorted(records("evidence"), key=lambda row: row["mismatch"] / row["match"])
    ]
    separating = [row for row in evidence if row["role"] == "separates"]
    shared = [row for row in evidence if row["role"] != "separates" and row["cue"] != "voice"]
    choice = {row["test"]: row for row in records("choice")}
    loudness = used.groupby("word")["intensity_db"].median()
    return {
        "name": name,
        "run": run,
        "settings": run.settings,
        "folders": {"chosen": "", "varied": ""} | run.settings.get("folders", {}),
        "used": used,
        "few": used["word"].value_counts().min() < SEVERAL,
        "talkers": talkers,
        "clean": int((used["flags"] == "").groupby(used["talker"]).all().sum()),
        "scores": familiar.set_index("talkers")["share"].to_dict(),
        "counts": counts,
        "enough": next((row for row in counts if row["enough"]), None),
        "peak": next(iter(familiar[familiar["best"]].to_dict("records")), None),
        "new": outcomes[outcomes["voice"] == "new"].set_index("talkers")["share"].to_dict(),
        "cues": evidence,
        "separating": separating,
        "bound": _most(shared, "excess_one"),
        "still_bound": _most(shared, "excess"),
        "louder": (loudness.idxmax(), gap) if (gap := loudness.max() - loudness.min()) >= 2 else (),
        "choice": choice,
        "best": choice.get("heard", counts[-1]) if separating else None,
        "flagged": cues.assign(source=sources(cues))[cues["flags"] != ""].to_dict("records"),
        "chosen": _chosen(run),
        "variation": [row | {"examples": _examples(run, row)} for row in records("variation")],
        "layers": _layer_rows(run.tables.get("layers")),
        **{table: records(table) for table in ("sensitivity", "samples", "checks")},
    }


def _higher(cues: pd.DataFrame, cue: str, words: Sequence[str]) -> str:
    """A small difference that nearly every talker shares may still be a confound."""
    if cue not in cues:
        return ""
    medians = cues.groupby(["talker", "word"])[cue].median().unstack().dropna()
    counts = {word: int((medians[word] > medians.min(axis=1)).sum()) for word in words}
    word = max(words, key=counts.__getitem__)
    return f"{word}, for {counts[word]} of {len(medians)}" if counts[word] else ""


def _most(cues: list[Values], excess: str) -> list[str]:
    ranked = sorted(cues, key=lambda row: -row[excess])
    return [row["meaning"] for row in ranked[:3] if row[excess] > BOUND]


def _body(values: Values, number: int, several: bool) -> tuple[Markup, Figures]:
    run, talkers, tokens = values["run"], values["talkers"], _tokens(values["run"])
    evidence = pd.DataFrame(values["cues"])
    measured, words = evidence[evidence["cue"] != "voice"], run.settings["words"]
    scored = talkers > 1 and values["separating"]
    figures = {
        "cues": plots.cue_panels(values["used"], measured, words, number if tokens else None),
        "evidence": plots.cue_evidence(evidence, talkers) if values["separating"] else None,
        "talkers": plots.by_talkers(run.tables["outcomes"]) if scored else None,
        "layers": plots.by_layer(run.tables["layers"]) if "layers" in run.tables else None,
    }
    body = fill(
        "stimuli.html",
        **values,
        number=number,
        several=several,
        figures=figures,
        tokens=tokens,
        most_listed=MOST_LISTED,
    )
    return body, figures


def _tokens(run: Run) -> dict[int, Values]:
    """What the player needs for each row that has audio. Those likeliest to be played go first."""
    cues = run.tables["cues"]
    if "word_start" not in cues or (cues := cues.dropna(subset="word_start")).empty:
        return {}
    wanted = (cues["flags"] != "") | cues["row"].isin(run.tables.get("chosen", cues)["row"])
    cues = pd.concat([cues[wanted], cues[~wanted]])
    spans = cues.assign(file=export.audio_paths(cues), start=cues.word_start, end=cues.word_end)
    return {
        row["row"]: token | {"name": f"{row['word']} by {row['talker']} ({row['file']})"}
        for row, token in zip(cues.to_dict("records"), strips.tokens(spans, run.path), strict=True)
    }


def _chosen(run: Run) -> list[Any]:
    if (chosen := run.tables.get("chosen")) is None:
        return []
    return chosen.assign(saved=export.file_names(chosen), source=sources(chosen)).to_dict("records")


def _examples(run: Run, row: Values) -> dict[str, list[Values]]:
    """Each word's resynthesised files, which play from the Run's folder."""
    folder = run.settings["folders"].get("varied")
    if not folder or row["change"] == RECORDED:
        return {}
    tokens = pd.DataFrame({"word": [*run.settings["words"]] * VARIANTS, "talker": row["talker"]})
    whole = {"start": 0, "end": 60, "origin": 0}
    return {
        str(word): [whole | {"source": quote(f"./{folder}/{row['change']}/{f}")} for f in files]
        for word, files in export.file_names(tokens).groupby(tokens["word"], sort=False)
    }


def _layer_rows(layers: pd.DataFrame | None) -> list[Values]:
    if layers is None:
        return []
    return [
        {"layer": layer, "one": rows.iloc[0], "all": rows.iloc[-1]}
        for layer, rows in layers[layers["voice"] == "heard"].groupby("layer")
    ]
