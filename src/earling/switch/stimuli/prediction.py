"""What learners make of the stimuli: by the number of talkers, by talker and by cue."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from earling.core.seeds import generator
from earling.switch import banks, tasks
from earling.switch.design import FAMILIAR, NEW
from earling.switch.experiment import Row, Tables, spread_columns
from earling.switch.model import simulate
from earling.switch.stimuli.patterns import (
    GAIN,
    LEARNING,
    TESTED_TALKERS,
    TRAINING,
    VOICE,
    Tokens,
    activate,
    respond,
)
from earling.switch.stimuli.scales import Scale
from earling.switch.tasks import Bracket, Responses

CANNOT_JUDGE = "cannot judge"
DRAWS, LEARNERS = 500, 2000
EVERY_COUNT_UP_TO = 100
NEARLY_BEST = 0.9
ACUITIES = (0.5, 1.0, 2.0)
MEASURES = ("match", "mismatch", "share", "looking")


def predict(
    tokens: Tokens,
    cues: pd.DataFrame,
    words: Sequence[str],
    scales: Mapping[str, Scale],
    separating: Sequence[str],
    seed: int,
) -> Tables:
    """With no `separating` cue the words may differ in one that is not measured: none is scored."""
    outcomes, alone = by_talker_count(tokens, seed), _each_alone(tokens)
    tables = {"evidence": pd.DataFrame(_cue_rows(tokens, cues, scales, separating))}
    if separating:
        others = (
            outcomes
            if acuity == 1
            else by_talker_count(activate(cues, words, scales, VOICE in tokens.banks, acuity), seed)
            for acuity in ACUITIES
        )
        tables["sensitivity"] = pd.DataFrame(map(_landmarks, ACUITIES, others))
    else:
        unscored = dict.fromkeys(("share", "share_low", "share_high"), np.nan)
        outcomes = outcomes.assign(verdict=CANNOT_JUDGE, best=False, enough=False, **unscored)
        alone = alone.assign(share=np.nan)
    results = pd.DataFrame([*_result_rows(outcomes), *_learner_rows(tokens, seed)])
    return {"results": results, "outcomes": outcomes, "talkers": alone, **tables}


def by_talker_count(tokens: Tokens, seed: int) -> pd.DataFrame:
    """A row for each number of talkers and kind of test voice, over draws of the talkers."""
    means, total = tokens.means, len(tokens.talkers)
    later = np.geomspace(min(total, EVERY_COUNT_UP_TO), total, 20).round().astype(int)
    counts = np.union1d(np.arange(1, later[0]), later)
    rng, found = generator(seed, "talker draws"), []
    for _ in range(DRAWS):
        # The new voice is always one talker's. A mean over all the others would vary ever more as
        # they ran out, which the share's limits would turn into a trend.
        shuffled = means[rng.permutation(total)]
        trained = shuffled.cumsum(axis=0)[counts - 1] / counts[:, None, None]
        found.append([respond(trained, trained), respond(trained, shuffled[-1])])
    drawn = np.array(found).transpose(1, 3, 2, 0)
    table = pd.DataFrame(
        {"talkers": count, "voice": voice, **judged(Responses(*drawn[v, n]), tokens.bracket)}
        for v, voice in enumerate((FAMILIAR, NEW))
        for n, count in enumerate(counts)
        if voice == FAMILIAR or count < total
    )
    share = table.loc[table["voice"] == FAMILIAR, "share"]
    enough = (share >= NEARLY_BEST * share.max()).idxmax()
    return table.assign(best=table.index == share.idxmax(), enough=table.index == enough)


def judged(found: Responses, bracket: Bracket) -> Row:
    """The verdict is that of the median draw."""
    share = bracket.share(found.match, found.mismatch)
    return {
        "verdict": tasks.verdict(float(np.median(share))),
        "floor": bracket.floor,
        "ceiling": bracket.ceiling,
        **spread_columns(
            match=found.match, mismatch=found.mismatch, share=share, looking=found.looking
        ),
    }


def _landmarks(acuity: float, outcomes: pd.DataFrame) -> Row:
    share = outcomes.loc[outcomes["voice"] == FAMILIAR, "share"]
    return {
        "acuity": acuity,
        "share_one": share.iloc[0],
        "share_best": share.max(),
        "share_all": share.iloc[-1],
        "enough": outcomes.loc[outcomes["enough"], "talkers"].iloc[0],
    }


def _result_rows(outcomes: pd.DataFrame) -> Iterator[Row]:
    for row in outcomes.to_dict("records"):
        for measure in MEASURES:
            yield {
                "simulation": "one-talker" if row["talkers"] == 1 else f"{row['talkers']}-talkers",
                "measure": measure if row["voice"] == FAMILIAR else f"{measure}:new-voice",
                "mean": row[measure],
                "low": row[f"{measure}_low"],
                "high": row[f"{measure}_high"],
                "talkers": row["talkers"],
            }
    for end in ("floor", "ceiling"):
        value = dict.fromkeys(("mean", "low", "high"), outcomes[end].iloc[0])
        yield {"simulation": "threshold", "measure": end, **value, "talkers": 0}


def _learner_rows(tokens: Tokens, seed: int) -> Iterator[Row]:
    """Single learners, trained on all the talkers, who differ in their trials and test tokens."""
    regime = banks.regime(LEARNING, TRAINING, ["first", "second"], [TRAINING.trials])
    key = int(generator(seed, "stimuli").integers(2**63))
    activation = simulate(tokens.exposure(), regime, LEARNERS, key).activation
    found = tasks.responses(activation, [(0, 0), (1, 1)]).at(0)
    for measure in ("match", "mismatch", "looking"):
        spread = tasks.summary(getattr(found, measure))
        yield {
            "simulation": "learners",
            "measure": measure,
            **spread,
            "talkers": len(tokens.talkers),
        }


def _each_alone(tokens: Tokens) -> pd.DataFrame:
    found = respond(tokens.means, tokens.means)
    share = tokens.bracket.share(*found)
    table = pd.DataFrame({"talker": tokens.talkers, **found._asdict(), "share": share})
    return table.assign(looking=found.looking).sort_values(["share", "looking"], ascending=False)


def _cue_rows(
    tokens: Tokens, cues: pd.DataFrame, scales: Mapping[str, Scale], separating: Sequence[str]
) -> Iterator[Row]:
    banks = {cue: tokens.means[..., bank] for cue, bank in tokens.banks.items()}
    together = {cue: respond(m.mean(axis=0), m.mean(axis=0)) for cue, m in banks.items()}
    strongest = max(float(found.match) for found in together.values())
    for cue, means in banks.items():
        alone, (match, mismatch) = respond(means, means), map(float, together[cue])
        reference = tokens.typical.get(cue, GAIN / TESTED_TALKERS)
        shared = tasks.cue_role(mismatch, mismatch, strongest)
        yield {
            "cue": cue,
            "label": scales[cue].label if cue in scales else "Voice",
            "role": tasks.SEPARATES if cue in separating else shared,
            "match": match,
            "mismatch": mismatch,
            "match_one": alone.match.mean(),
            "mismatch_one": alone.mismatch.mean(),
            "reference": reference,
            "excess": (mismatch - reference) / tokens.bracket.width,
            "excess_one": (alone.mismatch.mean() - reference) / tokens.bracket.width,
            **(_values(cues[cue], tokens, scales[cue]) if cue in scales else {}),
        }


def _values(values: pd.Series, tokens: Tokens, scale: Scale) -> Row:
    first, second = (values[tokens.word == word].dropna() for word in (0, 1))
    below, above = scale.around(values.median(), 1)
    return {
        "step_below": below,
        "step_above": above,
        "median_first": first.median(),
        "median_second": second.median(),
        "d_prime": _d_prime(scale.perceive(first.to_numpy()), scale.perceive(second.to_numpy())),
    }


def _d_prime(first: np.ndarray, second: np.ndarray) -> float:
    if min(len(first), len(second)) < 2:
        return np.nan
    spread = np.sqrt((first.var(ddof=1) + second.var(ddof=1)) / 2)
    return float(abs(first.mean() - second.mean()) / spread) if spread > 1e-9 else np.nan
