"""The best stimuli within a budget, and whether they still do well for talkers left out."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from earling.core.errors import EarlingError
from earling.core.seeds import generator
from earling.switch.design import FAMILIAR
from earling.switch.experiment import Row, Tables
from earling.switch.exposure import Floats, Integers
from earling.switch.stimuli.patterns import GAIN, TESTED_TALKERS, Tokens, respond
from earling.switch.tasks import Bracket, Responses

FOLDS, RESTARTS, RANDOM_SETS, MOST_PASSES = 5, 4, 200, 10
MOST_CHOSEN = 200
SHORTLIST = 300  # of a kind: in a larger pool, those that part the words best for other talkers
TIE_BREAK = 0.01  # among sets that fill the bracket equally, the wider gap wins


class Budget(NamedTuple):
    size: int
    unit: Literal["talkers", "tokens"]


@dataclass(frozen=True, eq=False)
class _Pool:
    """What may be chosen: talkers, who add to both words, or tokens, which add to one."""

    adds: Floats  # [candidate, word, unit], so that a set's sum is its mean patterns
    talker: Integers
    kind: Integers  # a candidate is swapped only for one of its kind
    quota: list[int]  # how many of each kind a set has
    flagged: np.ndarray  # a slip of measurement looks like a clear token, so these come last

    def spare(self, allowed: np.ndarray) -> int:
        """Candidates beyond the quota, of the scarcest kind."""
        return min(int((self.kind[allowed] == k).sum()) - n for k, n in enumerate(self.quota))

    def draw(self, allowed: np.ndarray, rng: np.random.Generator) -> Integers:
        kinds = (np.flatnonzero(allowed & (self.kind == k)) for k in range(len(self.quota)))
        return np.concatenate(
            [rng.choice(k, n, False) for k, n in zip(kinds, self.quota, strict=True)]
        )


def candidates(cues: pd.DataFrame, budget: Budget | None) -> pd.DataFrame:
    """A chosen talker brings all their tokens, but no flagged one that another can replace."""
    clean = cues["flags"] == ""
    needed = ~clean.groupby([cues["talker"], cues["word"]]).transform("any")
    by_token = budget is not None and budget.unit == "tokens"
    return cues[clean | needed | by_token].reset_index(drop=True)


def usual_budget(cues: pd.DataFrame) -> Budget:
    """The number of talkers that has been tested on infants, or as many as are fit for use."""
    clean = (cues["flags"] == "").groupby(cues["talker"]).all()
    fit = int(clean.sum()) if clean.mean() >= 0.5 else len(clean)
    return Budget(min(fit, TESTED_TALKERS), "talkers")


def check_budget(budget: Budget, cues: pd.DataFrame) -> None:
    tokens = budget.unit == "tokens"
    have = 2 * int(cues["word"].value_counts().min()) if tokens else cues["talker"].nunique()
    least, most = 1 + tokens, min(have, MOST_CHOSEN)
    if not least <= budget.size <= most or (tokens and budget.size % 2):
        number = "an even number, half for each word," if tokens else "a number"
        raise EarlingError(f"--choose-{budget.unit}: use {number} from {least} to {most}")


def choose(
    tokens: Tokens, cues: pd.DataFrame, budget: Budget, separating: Collection[str], seed: int
) -> Tables:
    pool, rng = _pool(tokens, cues, budget), generator(seed, "choice")
    searched = _without_accidents(pool, tokens, separating)
    everyone = np.ones(len(tokens.talkers), bool)
    chosen = _search(searched, tokens, everyone, rng)
    rows = np.isin(tokens.talker, chosen) if budget.unit == "talkers" else cues.index.isin(chosen)
    scores = [_compare(FAMILIAR, pool, chosen, everyone[pool.talker], None, tokens.bracket, rng)]
    folds = rng.permutation(len(everyone)) % FOLDS
    for fold in np.unique(folds):
        kept = folds != fold
        if pool.spare(allowed := kept[pool.talker]) > 0:  # else there is no choice to check
            left_out = tokens.means[~kept].mean(axis=0)
            picked = _search(searched, tokens, kept, rng)
            scores.append(
                _compare("left out", pool, picked, allowed, left_out, tokens.bracket, rng)
            )
    return {"chosen": cues[rows], "choice": _over_folds(pd.DataFrame(scores))}


def _pool(tokens: Tokens, cues: pd.DataFrame, budget: Budget) -> _Pool:
    flagged = (cues["flags"] != "").to_numpy()
    if budget.unit == "talkers":
        talkers = np.arange(len(tokens.talkers))
        return _Pool(
            tokens.means / budget.size,
            talkers,
            0 * talkers,
            [budget.size],
            np.bincount(tokens.talker, flagged) > 0,
        )
    each = budget.size // 2
    adds = np.eye(2)[tokens.word][..., None] * tokens.patterns[:, None] / each
    return _Pool(adds, tokens.talker, tokens.word, [each, each], flagged)


def _without_accidents(pool: _Pool, tokens: Tokens, separating: Collection[str]) -> _Pool:
    """Both words share the other cues, or the search would build in a confound, such as pitch."""
    adds = pool.adds.copy()
    for cue, bank in tokens.banks.items():
        if cue not in separating:
            adds[..., bank] = adds[..., bank].mean(axis=1, keepdims=True)
    return replace(pool, adds=adds)


def _merit(found: Responses, bracket: Bracket) -> Floats:
    """The share of thresholds passed, running on past 0 and 1 so that the search has a slope."""
    return bracket.overlap(*found) + TIE_BREAK * (found.match - found.mismatch)


def _search(pool: _Pool, tokens: Tokens, known: np.ndarray, rng: np.random.Generator) -> Integers:
    """The set that does best on two tests: by its own voices, and by the other `known` talkers."""
    allowed, means = known[pool.talker], tokens.means
    if pool.spare(allowed & ~pool.flagged) >= 0:
        allowed &= ~pool.flagged
    others = (means[known].sum(axis=0) - means) / max(1, known.sum() - 1)
    # A set's response to other voices is the sum of its members' responses.
    on_others = np.array(respond(pool.adds, others[pool.talker])).T if known.sum() > 1 else None
    gaps = rng.random(len(allowed)) if on_others is None else on_others[:, 0] - on_others[:, 1]
    ranked = np.flatnonzero(allowed)[np.argsort(-gaps[allowed], kind="stable")]
    listed = np.concatenate([ranked[pool.kind[ranked] == k][:SHORTLIST] for k in range(2)])
    short = _Pool(
        pool.adds[listed], pool.talker[listed], pool.kind[listed], pool.quota, pool.flagged[listed]
    )
    on_others = None if on_others is None else on_others[listed]
    starts = (short.draw(allowed[listed], rng) for _ in range(RESTARTS))
    climbs = [_climb(short, start, on_others, tokens.bracket) for start in starts]
    return listed[max(climbs, key=lambda climb: climb[0])[1]]


def _climb(
    pool: _Pool, chosen: Integers, on_others: Floats | None, bracket: Bracket
) -> tuple[float, Integers]:
    """Swap one member at a time for the best candidate, until no swap helps."""
    flat, alone = pool.adds.reshape(len(pool.adds), -1), np.array(respond(pool.adds, pool.adds))
    for _ in range(MOST_PASSES):
        before, base = chosen.copy(), pool.adds[chosen].sum(axis=0)
        for place in range(len(chosen)):
            rest = np.delete(chosen, place)
            base -= pool.adds[chosen[place]]
            # The square of a sum, expanded: one product scores every candidate.
            cross = GAIN * np.stack([base.ravel(), base[::-1].ravel()]) @ flat.T
            own = np.array(respond(base, base))[:, None] + cross + alone
            merit = _merit(Responses(*own), bracket)
            if on_others is not None:
                merit += _merit(Responses(*(on_others[rest].sum(axis=0) + on_others).T), bracket)
            merit[pool.kind != pool.kind[chosen[place]]] = merit[rest] = -np.inf
            chosen[place] = merit.argmax()
            base += pool.adds[chosen[place]]
        if (chosen == before).all():
            break
    return float(merit.max()), chosen


def _compare(
    test: str,
    pool: _Pool,
    chosen: Integers,
    allowed: np.ndarray,
    tested: Floats | None,
    bracket: Bracket,
    rng: np.random.Generator,
) -> Row:
    """The chosen set beside random ones, tested on their own voices unless `tested` is given."""
    sets = [chosen, *(pool.draw(allowed, rng) for _ in range(RANDOM_SETS))]
    trained = np.array([pool.adds[members].sum(axis=0) for members in sets])
    found = respond(trained, trained if tested is None else tested)
    share = bracket.share(*found)
    return {
        "test": test,
        "share": share[0],
        "share_random": share[1:].mean(),
        "margin": bracket.overlap(*found)[0] / bracket.width,
        "looking": found.looking[0],
        "looking_random": found.looking[1:].mean(),
    }


def _over_folds(scores: pd.DataFrame) -> pd.DataFrame:
    wins = scores["share"] > scores["share_random"] + 1e-9
    counts = wins.groupby(scores["test"]).agg(folds="size", wins="sum")
    return scores.groupby("test").mean().join(counts).reset_index()
