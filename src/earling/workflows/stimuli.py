"""`earling switch stimuli`, `measure` and `metalab`: real speech, and real infants."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path

import pandas as pd

from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.storage import StrPath, cache_folder, file_digest, write_text
from earling.runs import Run, claim, claim_file, provenance, to_csv
from earling.switch.metalab.check import check_infants, fitted
from earling.switch.stimuli import choice, layers, patterns, prediction
from earling.switch.stimuli.scales import Scale
from earling.switch.stimuli.table import Stimuli, describe, measure, read_stimuli
from earling.workflows.report import publish

Names = str | Sequence[str]  # a list, or text with commas between its items


def switch_stimuli(
    table: StrPath,
    words: Names,
    out: StrPath,
    *,
    cues: Names = (),
    stops: Names | None = None,
    voice: bool = True,
    choose_talkers: int | None = None,
    choose_tokens: int | None = None,
    encoder_layers: bool = False,
    model: StrPath | None = None,
    seed: int = 0,
    encoding: str | None = None,
    cache: StrPath | None = None,
    overwrite: bool = False,
) -> Run:
    """Predict a Switch study of two words from a CSV or XLSX table of `file,word,talker`.

    `cues` limits the banks, and `stops` names the words that have a VOT where their spelling
    misleads. `voice` adds a bank for who is talking.
    `choose_talkers` or `choose_tokens` is the budget of the suggested stimuli.
    `encoder_layers` repeats the experiment on each layer of a wav2vec 2.0 `model`.
    """
    with claim(out, overwrite) as folder:
        stimuli = read_stimuli(Path(table), _two_words(words), _listed(cues), encoding=encoding)
        rows = patterns.paired(
            stimuli.table.cells.assign(row=stimuli.table.cells.index), stimuli.words
        )
        budget = _budget(choose_talkers, choose_tokens, rows)
        if encoder_layers or model:
            layers.check_tokens(rows, stimuli.clips)
        measured = _measure(stimuli, stops, cache)
        kept = patterns.paired(measured, stimuli.words)
        scales = patterns.usable_cues(kept, stimuli.scales)
        tokens = patterns.activate(kept, stimuli.words, scales, voice)
        encoded = _by_layer(stimuli, kept, model, seed, cache) if encoder_layers or model else None
        tables = {"cues": measured, **prediction.predict(tokens, kept, stimuli.words, scales, seed)}
        if budget is None and len(tokens.talkers) > 1:
            budget = choice.usual_budget(tables["outcomes"])
        tables |= fitted() | (choice.choose(tokens, kept, budget, seed) if budget else {})
        tables |= {"layers": encoded[1]} if encoded else {}
        settings = _described(stimuli, scales, measured, kept, bool(cues)) | {
            "voice": voice,
            "budget": budget and budget._asdict(),
            "model": encoded and encoded[0],
            "draws": prediction.DRAWS,
            "seed": seed,
        }
        made = provenance("praat-parselmouth", table=file_digest(Path(table)))
        return publish(Run("stimuli", settings, tables, made), folder)


def switch_measure(
    table: StrPath,
    out: StrPath | None = None,
    *,
    stops: Names | None = None,
    encoding: str | None = None,
    cache: StrPath | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """The cues of every recording in a table of `file,word,talker`; also saved as `out`."""
    if out and Path(out).suffix.lower() != ".csv":
        raise EarlingError(f"--out names the table to write, such as {Path(out, 'cues.csv')}")
    with claim_file(out, overwrite) if out else nullcontext() as scratch:
        measured = _measure(read_stimuli(Path(table), None, encoding=encoding), stops, cache)
        if scratch:
            write_text(scratch, to_csv(measured))
    return measured


def switch_metalab(
    table: StrPath, out: StrPath, overwrite: bool = False, *, encoding: str | None = None
) -> Run:
    """Score the model against real infants, from your copy of MetaLab's `switchTask.csv`."""
    with claim(out, overwrite) as folder:
        tables = check_infants(Path(table), encoding)
        made = provenance("scipy", table=file_digest(Path(table)))
        return publish(Run("metalab", {"table": str(table)}, tables, made), folder)


def _described(
    stimuli: Stimuli,
    used: Mapping[str, Scale],
    measured: pd.DataFrame,
    kept: pd.DataFrame,
    chosen: bool,
) -> dict[str, object]:
    """What the model heard of the table, and what it left out."""
    return {
        "table": str(stimuli.table.path),
        "words": stimuli.words,
        "cues": {cue: {"step": scale.step, "spread": scale.spread} for cue, scale in used.items()},
        "given": list(stimuli.given.columns),
        "unused_columns": stimuli.unused,
        "unused_cues": [
            c for c in stimuli.scales if c not in used and (chosen or measured[c].notna().any())
        ],
        "unpaired_talkers": sorted(set(measured["talker"]) - set(kept["talker"])),
    }


def _listed(names: Names) -> list[str]:
    items = names.replace("，", ",").split(",") if isinstance(names, str) else names
    return [item.strip() for item in items if item.strip()]


def _two_words(words: Names) -> list[str]:
    listed = _listed(words)
    if len(listed) != 2 or listed[0].casefold() == listed[1].casefold():
        raise EarlingError("--words takes two different words and a comma, as in --words buk,puk")
    return listed


def _budget(talkers: int | None, tokens: int | None, rows: pd.DataFrame) -> choice.Budget | None:
    if talkers is not None and tokens is not None:
        raise EarlingError("Give --choose-talkers or --choose-tokens, not both")
    if (count := tokens if talkers is None else talkers) is None:
        return None
    budget = choice.Budget(count, "tokens" if talkers is None else "talkers")
    choice.check_budget(budget, rows)
    return budget


def _measure(stimuli: Stimuli, stops: Names | None, cache: StrPath | None) -> pd.DataFrame:
    measured = measure(
        stimuli, None if stops is None else _listed(stops), cache_folder(cache, "cues")
    )
    flagged = measured[measured["flags"] != ""]
    if len(flagged):
        problems = (flagged["file"] + ": " + flagged["flags"]).str.removeprefix(": ")
        notice(describe(stimuli.table.path, dict(zip(flagged["row"], problems, strict=True))))
    return measured


def _by_layer(
    stimuli: Stimuli, cues: pd.DataFrame, model: StrPath | None, seed: int, cache: StrPath | None
) -> tuple[str, pd.DataFrame]:
    # These load torch, which takes longer than all the rest of a prediction.
    from earling.encoders.encoder import DEFAULT_MODEL, Encoder
    from earling.encoders.features import corpus_features

    encoder, corpus = Encoder(model or DEFAULT_MODEL), layers.as_corpus(cues, stimuli.clips)
    found = corpus_features(corpus, encoder, range(encoder.depth + 1), cache).layers
    features = {n: layers.pooled(cues, stimuli.clips, frames) for n, frames in found.items()}
    return encoder.checkpoint.name, layers.by_layer(cues, stimuli.words, features, seed)
