"""`earling switch stimuli`, `measure` and `metalab`: real speech, and real infants."""

import unicodedata
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import product
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from earling.core import audio
from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.storage import StrPath, cache_folder, digest, file_digest, write_text
from earling.corpora.files import safe_name, visible_files
from earling.encoders.arithmetic import Arithmetic, Device, Precision
from earling.formats.textgrid import SUFFIX
from earling.runs import MANIFEST, Run, claim, claim_file, provenance, to_csv
from earling.switch.experiment import Tables
from earling.switch.metalab.check import check_infants, fitted
from earling.switch.stimuli import choice, export, layers, patterns, prediction, variation
from earling.switch.stimuli.folder import read_folder
from earling.switch.stimuli.measurement import measure, sources
from earling.switch.stimuli.table import Stimuli, describe, read_stimuli_table, select_stimuli
from earling.workflows.report import publish

Names = str | Sequence[str]  # a list, or text with commas between its items
CHOSEN, VARIED = "chosen", "varied"  # the Run's folders of audio


@dataclass(frozen=True)
class _Options:
    stops: Names | None
    named_cues: bool
    voice: bool
    budget: choice.Budget | None
    vary: str | None
    encoder_layers: bool
    model: StrPath | None
    seed: int
    cache: StrPath | None
    arithmetic: Arithmetic


class _Prediction(NamedTuple):
    settings: dict[str, Any]
    tables: Tables
    write_audio: Callable[[Path], None]


def switch_stimuli(
    table: StrPath | Sequence[StrPath],
    words: Names,
    out: StrPath,
    *,
    names: str | None = None,
    cues: Names = (),
    stops: Names | None = None,
    voice: bool = True,
    choose_talkers: int | None = None,
    choose_tokens: int | None = None,
    vary: str | None = None,
    encoder_layers: bool = False,
    model: StrPath | None = None,
    seed: int = 0,
    device: Device | None = None,
    precision: Precision | None = None,
    encoding: str | None = None,
    cache: StrPath | None = None,
    overwrite: bool = False,
) -> Run:
    """Choose the stimuli of a Switch study of two words, and write them to `out/chosen`.

    `table` is a folder of recordings, a long recording with a TextGrid, or a CSV or XLSX table of
    `file,word,talker`. Several of them, or several pairs of `words` such as
    `["hid,head", "heed,hod"]`, are compared. `names` is a pattern for a folder's paths.
    `cues` limits the model's cues, and `stops` names the words that have a VOT, in place of those
    found in the audio. `voice` adds a bank for who is talking.
    `choose_talkers` or `choose_tokens` is the budget of the suggested stimuli, and `vary` is the
    talker whose tokens are resynthesised with varied pitch and duration.
    `encoder_layers` repeats the experiment on each layer of a wav2vec 2.0 `model`.
    """
    paths = [Path(own) for own in ([table] if isinstance(table, str | PathLike) else table)]
    budget, encode = _budget(choose_talkers, choose_tokens), encoder_layers or bool(model)
    options = _Options(
        stops,
        bool(cues),
        voice,
        budget,
        vary,
        encode,
        model,
        seed,
        cache,
        Arithmetic(precision, device),
    )
    with claim(out, overwrite) as folder:
        sets = {
            name: _read(source, pair, names, cues, encoding)
            for name, (source, pair) in _named_sets(paths, _pairs(words)).items()
        }
        for stimuli, _ in sets.values():
            _check(stimuli, options)
        found = {name: _predict(*own, name, options) for name, own in sets.items()}
        settings, tables, _ = next(iter(found.values()))
        if len(found) > 1:
            settings = settings | {"sets": {name: own.settings for name, own in found.items()}}
            tables = _stacked({name: own.tables for name, own in found.items()})

        def beside(staging: Path) -> None:
            for own in found.values():
                own.write_audio(staging)

        listed = digest([own.table.cells.to_numpy().tolist() for own, _ in sets.values()])
        made = provenance("praat-parselmouth", table=listed)
        run = Run("stimuli", settings, tables | fitted(), made)
        return publish(run, folder, beside, [folder.path / CHOSEN, folder.path / VARIED])


def switch_measure(
    table: StrPath,
    out: StrPath | None = None,
    *,
    words: Names | None = None,
    names: str | None = None,
    stops: Names | None = None,
    encoding: str | None = None,
    cache: StrPath | None = None,
    overwrite: bool = False,
) -> pd.DataFrame:
    """The cues of every recording in a table or a folder, or of some `words`; saved as `out`."""
    if out and Path(out).suffix.lower() != ".csv":
        raise EarlingError(f"--out names the table to write, such as {Path(out, 'cues.csv')}")
    with claim_file(out, overwrite) if out else nullcontext() as scratch:
        stimuli, _ = _read(Path(table), _listed(words or ()) or None, names, (), encoding)
        measured = _measure(stimuli, stops, cache)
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


def _read(
    source: Path, words: Sequence[str] | None, names: str | None, cues: Names, encoding: str | None
) -> tuple[Stimuli, str]:
    """The stimuli, and how their words and talkers were inferred if no table lists them."""
    take = source.suffix.lower() in {*audio.SUFFIXES, SUFFIX} and source.is_file()
    if not source.exists():
        raise EarlingError(f"There is no {source}; give a folder of recordings, or a table")
    if take:
        home, files = source.parent, [f for f in source.parent.iterdir() if f.stem == source.stem]
    elif source.is_dir():
        home, files = source, [file.path for file in visible_files(source)]
        runs = {file.parent for file in files if file.name == MANIFEST} - {source}
        files = [file for file in files if runs.isdisjoint(file.parents)]  # earlier copies
    else:
        return select_stimuli(read_stimuli_table(source, encoding), words, _listed(cues)), ""
    table, reading = read_folder(home, files, words, names, encoding)
    notice(f"{source}: {reading}")
    return select_stimuli(table, words, _listed(cues)), reading


def _check(stimuli: Stimuli, options: _Options) -> None:
    """All that can be refused before the recordings are measured."""
    cells = stimuli.table.cells
    rows = patterns.paired(cells.assign(row=cells.index), stimuli.words)
    if options.budget:
        choice.check_budget(options.budget, rows)
    if options.encoder_layers:
        layers.check_tokens(rows, stimuli.clips)
    if options.vary:
        _named_talker(options.vary, rows)


def _named_talker(name: str, rows: pd.DataFrame) -> str:
    known = {talker.casefold(): str(talker) for talker in rows["talker"]}
    if name.casefold() not in known:
        some = ", ".join([*known.values()][:15]) + ", ..." * (len(known) > 15)
        raise EarlingError(f"--vary: no talker {name!r} says both words; use one of: {some}")
    return known[name.casefold()]


def _predict(stimuli: Stimuli, reading: str, name: str, options: _Options) -> _Prediction:
    """One set of stimuli. Its audio goes into subfolders with its `name`, if it has one."""
    words, seed = stimuli.words, options.seed
    measured = _measure(stimuli, options.stops, options.cache)
    kept = patterns.paired(measured, words)
    scales, separating = patterns.select_cues(kept, words, stimuli.scales, options.named_cues)
    tokens = patterns.activate(kept, words, scales, options.voice)
    tables = {"cues": measured, **prediction.predict(tokens, kept, words, scales, separating, seed)}
    budget, model, chosen, varied = None, None, kept[:0], kept[:0]
    if separating:
        fit = choice.candidates(kept, options.budget)
        budget = options.budget or choice.usual_budget(fit)
        offered = patterns.activate(fit, words, scales, options.voice)
        tables |= choice.choose(offered, fit, budget, separating, seed)
        talker = _named_talker(options.vary or _typical(tables["talkers"], fit), fit)
        chosen, varied = (
            tables["chosen"],
            variation.variants(fit, talker, scales, separating, seed),
        )
        tables["variation"] = variation.predict_variation(
            varied, kept, words, scales, options.voice
        )
    if options.encoder_layers:
        model, tables["layers"] = _by_layer(stimuli, kept, options)
    folders = {
        kind: f"{kind}/{name}".rstrip("/")
        for kind, rows, needed in ((CHOSEN, chosen, "word_end"), (VARIED, varied, "vowel_end"))
        if len(rows) and rows[needed].notna().all()
    }

    def write_audio(staging: Path) -> None:
        if CHOSEN in folders:
            rows = chosen.sort_values("word", key=lambda own: own != words[0], kind="stable")
            listed = rows[["word", "talker"]].assign(source=sources(rows), row=rows["row"])
            export.write_set(staging / folders[CHOSEN], listed, *export.trimmed(rows), seed)
        if VARIED in folders:
            variation.write_variation(staging / folders[VARIED], varied, seed)

    counts = kept.groupby("word")[list(stimuli.scales)].count()
    settings = {
        "table": str(stimuli.table.path),
        "reading": reading,
        "words": words,
        "cues": {cue: {"step": own.step, "spread": own.spread} for cue, own in scales.items()},
        "given": [cue for cue, values in stimuli.given.items() if values.notna().any()],
        "unused_columns": stimuli.unused,
        "unused_cues": [
            cue
            for cue, own in stimuli.scales.items()
            if cue not in scales
            and (options.named_cues or (counts[cue].any() and not own.optional))
        ],
        "unpaired_talkers": sorted(set(measured["talker"]) - set(kept["talker"])),
        "voice": options.voice,
        "budget": budget and budget._asdict(),
        "folders": folders,
        "model": model,
        "reference_talkers": patterns.TESTED_TALKERS,
        "draws": prediction.DRAWS,
        "seed": seed,
    }
    return _Prediction(settings, tables, write_audio)


def _typical(talkers: pd.DataFrame, cues: pd.DataFrame) -> str:
    """The talker of middle rank, among those with no flagged token if there are any."""
    clean = talkers[~talkers["talker"].isin(cues.loc[cues["flags"] != "", "talker"])]
    ranked = (clean if len(clean) else talkers)["talker"]
    return str(ranked.iloc[len(ranked) // 2])


def _named_sets(
    sources: Sequence[Path], pairs: Sequence[list[str]]
) -> dict[str, tuple[Path, list[str]]]:
    """Each source with each pair, named by whichever of the two varies. A lone set has no name."""
    whole = [source.resolve() for source in sources]
    if not sources or len(set(whole)) < len(whole):
        raise EarlingError("Give each folder or table of stimuli once")
    stems = [path.name if path.is_dir() else path.stem for path in whole]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{path.parent.name}-{stem}" for path, stem in zip(whole, stems, strict=True)]
    sets: dict[str, tuple[Path, list[str]]] = {}
    for (source, stem), pair in product(zip(sources, stems, strict=True), pairs):
        name = safe_name("-".join([stem] * (len(sources) > 1) + pair * (len(pairs) > 1)))
        taken = name.casefold() in map(str.casefold, sets)
        sets[f"{name}-{len(sets) + 1}" if taken else name] = source, pair
    return sets


def _stacked(sets: dict[str, Tables]) -> Tables:
    """Each table with the rows of every set, and their `set` in a further column."""
    names = dict.fromkeys(name for tables in sets.values() for name in tables)
    return {
        name: pd.concat([t[name].assign(set=own) for own, t in sets.items() if name in t])
        for name in names
    }


def _listed(names: Names) -> list[str]:
    items = names.replace("，", ",").split(",") if isinstance(names, str) else names
    return [unicodedata.normalize("NFC", item.strip()) for item in items if item.strip()]


def _pairs(words: Names) -> list[list[str]]:
    entries = [_listed(entry) for entry in ([words] if isinstance(words, str) else words)]
    pairs = entries if any(len(entry) > 1 for entry in entries) else [_listed(words)]
    if any(len(pair) != 2 or pair[0].casefold() == pair[1].casefold() for pair in pairs):
        raise EarlingError("--words takes two different words and a comma, as in --words buk,puk")
    return pairs


def _budget(talkers: int | None, tokens: int | None) -> choice.Budget | None:
    if talkers is not None and tokens is not None:
        raise EarlingError("Give --choose-talkers or --choose-tokens, not both")
    if talkers is not None:
        return choice.Budget(talkers, "talkers")
    return None if tokens is None else choice.Budget(tokens, "tokens")


def _measure(stimuli: Stimuli, stops: Names | None, cache: StrPath | None) -> pd.DataFrame:
    measured = measure(
        stimuli, None if stops is None else _listed(stops), cache_folder(cache, "cues")
    )
    flagged = measured[measured["flags"] != ""]
    if len(flagged):
        problems = (sources(flagged) + ": " + flagged["flags"]).str.removeprefix(": ")
        notice(describe(stimuli.table.path, dict(zip(flagged["row"], problems, strict=True))))
    return measured


def _by_layer(stimuli: Stimuli, cues: pd.DataFrame, options: _Options) -> tuple[str, pd.DataFrame]:
    # These load torch, which takes longer than all the rest of a prediction.
    from earling.encoders.encoder import DEFAULT_MODEL, Encoder
    from earling.encoders.features import corpus_features

    encoder = Encoder(options.model or DEFAULT_MODEL, *options.arithmetic)
    corpus = layers.as_corpus(cues, stimuli.clips)
    found = corpus_features(corpus, encoder, range(encoder.depth + 1), options.cache).layers
    features = {n: layers.pooled(cues, stimuli.clips, frames) for n, frames in found.items()}
    return encoder.checkpoint.name, layers.by_layer(cues, stimuli.words, features, options.seed)
