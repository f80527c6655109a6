"""A corpus's tiers as tables of syllables and phones, each with its context. No audio is read.

Times are ticks from the start of the recording, and `u` is the utterance's place in the corpus.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from earling.core.corpus import Corpus
from earling.core.errors import EarlingError
from earling.core.segments import Segments, Tier
from earling.core.time import TICKS_PER_SECOND
from earling.corpora.tasks import POINT_REACH
from earling.corpora.tiers import speaker_and_role
from earling.measurement.inventory import TONE, VIETNAMESE, Phone, classify, inventory_of

Rows = NDArray[np.int64]
PAUSE, TOUCH = 150_000, 20_000  # ticks that end a phrase, and that may part neighbouring phones
MOST = 0.8  # a share of tokens
STRESS = frozenset("012")
SONORANT = ("vowel", "approximant", "sonorant")


class Tokens(NamedTuple):
    syllables: pd.DataFrame  # `first` and `last` bound the stretch that its tracks cover
    phones: pd.DataFrame
    inventory: str  # empty if the labels are no phones
    extra: list[str]  # the columns that hold further tiers of the user's

    def describe(self) -> str:
        if not self.inventory:
            return "The labels are not phones, so each token gets pitch and formants, but no VOT."
        names = self.phones.groupby("kind", observed=True).phone.unique()
        vowels, stops = (" ".join(sorted(names.get(kind, ["none"]))) for kind in ("vowel", "stop"))
        found = f"Phones are read as {self.inventory}. Vowels: {vowels}. Stops: {stops}."
        phones = self.phones
        before_h = (phones.next_phone == "h") & (phones.in_word == phones.in_word.shift(-1))
        split = phones[before_h & (phones.kind == "stop") & ~phones.voiced]
        if self.inventory.endswith("spelling") and len(split):
            pairs = ",".join(f"{stop}h" for stop in sorted(set(split.phone)))
            found += f" For the VOT of {pairs}, align with --lexicon spelling:{pairs}."
        return found


def tokens_of(corpus: Corpus, named: bool) -> Tokens:
    """If the user `named` a tier that is none of the usual ones, its intervals are the tokens."""
    tiers, own = {}, {}
    for name, tier in corpus.tiers.items():
        role = speaker_and_role(Tier(name, ()))[1]
        if len(tier) and role and role not in tiers:
            tiers[role] = _table(tier, corpus)
        elif len(tier) and named:
            own[name] = _table(tier, corpus)
    if not tiers and not own:
        raise EarlingError(f"Nothing is labelled in {corpus.root}. Name another --tier.")
    given = [*own.values(), *(tiers[n] for n in ("syllables", "tones") if n in tiers)]
    has_phones = "phones" in tiers
    phones = tiers["phones"] if has_phones else (given or [*tiers.values()])[0].copy()
    inventory = _classify(phones, has_phones, may_be_phones=has_phones or bool(own))
    phones["in_word"] = _holder(phones, tiers.get("words"))
    tone_on_vowels = has_phones and len(given) == 1 and _mark_bearers(phones, tiers.get("tones"))
    _mark_neighbours(phones, inventory)
    if tone_on_vowels:
        syllables, is_syllable = _syllabified(phones, phones.in_tone >= 0), True
        tones = _labels(tiers["tones"], phones.in_tone[phones.in_tone >= 0].to_numpy())
        tiers["tones"] = syllables.assign(label=tones)
    elif given or not (has_phones and (phones.kind == "vowel").any()):
        syllables = (given or [tiers.get("words", phones)])[0][["u", "start", "end", "label"]]
        is_syllable = bool(given) and not own
    else:
        syllables, is_syllable = _syllabified(phones, phones.kind == "vowel"), True
    phones["in_syllable"] = _holder(phones, syllables)
    if has_phones and is_syllable and "syllables" not in tiers:
        spelt = phones.groupby("in_syllable").phone.sum()
        syllables["label"] = spelt.reindex(syllables.index).fillna(syllables.label)
    _add_tones(syllables, phones, tiers, inventory)
    _add_places(syllables, tiers.get("words"), is_syllable)
    _add_spans(syllables, phones, has_phones and is_syllable)
    phones["word"] = _labels(tiers.get("words"), phones.in_word.to_numpy())
    extra = {f"tier_{name}": tier for name, tier in list(own.items())[1:]}
    for name, tier in extra.items():
        for table in (syllables, phones):
            table[name] = _labels(tier, _holder(table, tier))
    for table in (syllables, phones):
        for name in table.select_dtypes(["object", "string"]):
            table[name] = table[name].astype("category")  # an eighth of the memory
    return Tokens(syllables, phones, inventory, list(extra))


def _table(tier: Segments, corpus: Corpus) -> pd.DataFrame:
    tier = tier.subset(utterance.id for utterance in corpus.utterances)
    having = [(n, u.start) for n, u in enumerate(corpus.utterances) if u.id in tier.rows]
    u, origin = np.array(having)[tier.centres.utterance].T
    labels = np.array(tier.classes, object)[tier.label]
    columns = {"u": u, "start": origin + tier.start, "end": origin + tier.end, "label": labels}
    return pd.DataFrame(columns).sort_values(["u", "start"], ignore_index=True)


def _holder(inner: pd.DataFrame, outer: pd.DataFrame | None) -> Rows:
    """The row of `outer` that holds the centre of each of `inner`, or else -1."""
    if outer is None:
        return np.full(len(inner), -1)
    centre = (inner.u.to_numpy() << 40) + (inner.start + inner.end).to_numpy() // 2
    start, end = ((outer.u.to_numpy() << 40) + outer[edge].to_numpy() for edge in ("start", "end"))
    row = np.searchsorted(start, centre, "right") - 1
    return np.where((row >= 0) & (centre <= end[row]), row, -1)


def _labels(table: pd.DataFrame | None, rows: Rows, column: str = "label") -> NDArray[np.object_]:
    return np.append(np.array([] if table is None else table[column], object), "")[rows]


def _classify(phones: pd.DataFrame, are_phones: bool, may_be_phones: bool) -> str:
    """A tier with another name is read as phones if most of its labels are."""
    counts = phones.label.value_counts()
    inventory = inventory_of(counts.to_dict())
    known = pd.DataFrame([classify(label, inventory) for label in counts.index], counts.index)
    mostly = counts[known.kind != ""].sum() >= MOST * len(phones)
    if not are_phones and not (may_be_phones and mostly and {"vowel", "stop"} & {*known.kind}):
        inventory, known = "", pd.DataFrame([Phone(x, "") for x in counts.index], counts.index)
    known = known.rename(columns={"name": "phone"}).loc[phones.label]
    phones[list(known)] = known.set_axis(phones.index)
    return inventory


def _mark_bearers(phones: pd.DataFrame, tones: pd.DataFrame | None) -> bool:
    """Whether each tone lies on one phone, which is then a vowel, even in an unknown script."""
    phones["in_tone"] = _holder(phones, tones)
    bears = phones.in_tone >= 0
    if tones is None or not len(tones) == bears.sum() == phones.in_tone[bears].nunique():
        return False
    if bears.all() or bears[phones.kind == "vowel"].mean() < MOST:
        return False
    phones.loc[bears & phones.kind.isin(["", "approximant"]), "kind"] = "vowel"
    phones.loc[phones.kind == "", "kind"] = "consonant"
    return True


def _mark_neighbours(phones: pd.DataFrame, inventory: str) -> None:
    before, after = phones.shift(1), phones.shift(-1)
    follows = (before.u == phones.u) & (phones.start - before.end <= TOUCH)
    precedes = follows.shift(-1, fill_value=False)
    phones["previous_phone"] = before.phone.where(follows, "")
    phones["next_phone"] = after.phone.where(precedes, "")
    in_word = precedes & (after.in_word == phones.in_word)
    glide = (phones.phone == "y") & in_word & (after.kind == "vowel") & (after.phone != "ê")
    phones.loc[glide, "kind"] = "approximant"
    if inventory == VIETNAMESE:  # read letter by letter, its digraphs come apart
        pair = phones.phone + after.phone.where(in_word, "")
        phones.loc[pair.isin(["tr", "ch", "kh", "ph"]), "kind"] = "consonant"
        phones.loc[pair.shift().isin(["ng", "nh"]), "kind"] = "sonorant"
    # A closure with a label of its own, as in TIMIT, is part of the stop.
    closure = follows & (before.phone == phones.phone + "cl")
    phones["closure"] = phones.start.where(~closure, before.start).astype(int)
    phones["after"] = before.end.where(before.u == phones.u).where(~closure, before.start)
    phones["after_pause"] = ~follows
    # A tier of stops alone leaves their vowels unlabelled.
    alone = not (phones.kind == "vowel").any()
    opens = in_word & phones.kind.shift(-1).isin(["vowel", "approximant", ""])
    vowel_end = after.end.where(after.kind != "approximant", after.end + 100_000).where(opens)
    phones["vowel_end"] = phones.end + 100_000.0 if alone else vowel_end


def _syllabified(phones: pd.DataFrame, nuclei: pd.Series) -> pd.DataFrame:
    """One for each nucleus. Inside a word, only the last consonant before it is its onset."""
    word = (phones.after_pause | (phones.in_word != phones.in_word.shift())).cumsum()
    nucleus = phones.index.to_series().where(nuclei)
    onset = nucleus.fillna(nucleus.groupby(word).shift(-1))
    owner = onset.groupby(word).ffill().groupby(word).bfill()
    spans = {"u": "first", "start": "min", "end": "max", "label": "first"}
    return phones.groupby(owner).agg(spans).reset_index(drop=True)


def _add_tones(
    syllables: pd.DataFrame, phones: pd.DataFrame, tiers: Mapping[str, pd.DataFrame], inventory: str
) -> None:
    """From their tiers, or else from a number or tone letters at the end of a label."""
    for column, name in (("tone", "tones"), ("surface_tone", "surface_tones")):
        syllables[column] = _labels(tiers.get(name), _holder(syllables, tiers.get(name)))
    if "tones" in tiers or inventory in ("ARPAbet", "SAMPA"):
        return
    tones = syllables.label.str.extract(TONE)[0]
    if tones.isna().all():
        vowels = phones[phones.kind == "vowel"]
        tones = vowels.label.str.extract(TONE)[0].groupby(vowels.in_syllable).first()
        tones = tones.reindex(syllables.index)
        if inventory != "pinyin" and set(tones.dropna()) <= STRESS:
            return
    if tones.notna().mean() > 0.5:
        syllables["tone"] = tones.fillna("")


def _add_places(syllables: pd.DataFrame, words: pd.DataFrame | None, is_syllable: bool) -> None:
    """Tokens of another kind may be far apart, and have no place or rate that can be counted."""
    in_word = pd.Series(_holder(syllables, words))
    syllables["word"] = _labels(words, in_word.to_numpy())
    gap = syllables.start - syllables.end.shift()
    phrase = ((syllables.u != syllables.u.shift()) | (gap >= PAUSE)).cumsum()
    for name, group in (("word", in_word.where(in_word >= 0)), ("phrase", phrase)):
        counted = group.notna() & is_syllable
        own = syllables.u.groupby(group.fillna(-1))
        syllables[f"place_in_{name}"] = (own.cumcount() + 1).where(counted).astype("Int32")
        syllables[f"syllables_in_{name}"] = own.transform("size").where(counted).astype("Int32")
    own = syllables.groupby(phrase)
    seconds = (own.end.transform("max") - own.start.transform("min")) / TICKS_PER_SECOND
    rate = syllables.syllables_in_phrase.astype(float) / seconds.where(seconds > 0)
    syllables["speech_rate"] = rate.round(2)
    for side, shift in (("previous", 1), ("next", -1)):
        for tone in ("tone", "surface_tone"):
            syllables[f"{side}_{tone}"] = own[tone].shift(shift).fillna("")


def _add_spans(syllables: pd.DataFrame, phones: pd.DataFrame, rimes: bool) -> None:
    """Tracks cover the vowel, and in a syllable with a tone the sonorants after it too."""
    for table in (syllables, phones):
        reach = POINT_REACH * (table.start == table.end)
        table["first"], table["last"] = (table.start - reach).clip(0), table.end + reach
    own = phones.groupby("in_syllable")
    syllables["previous_phone"] = own.previous_phone.first().reindex(syllables.index).fillna("")
    syllables["next_phone"] = own.next_phone.last().reindex(syllables.index).fillna("")
    if rimes:
        vowels = phones[phones.kind == "vowel"].groupby("in_syllable")
        first = vowels.start.min().reindex(syllables.index)
        coda = phones[phones.kind.isin(SONORANT)].groupby("in_syllable").end.max()
        last = vowels.end.max().reindex(syllables.index)
        last = last.where(last.isna() | (syllables.tone == ""), coda)
        for column, edge in (("first", first), ("last", last)):
            inside = edge.clip(syllables.start, syllables.end).where(
                syllables.start < syllables.end
            )
            syllables[column] = inside.fillna(syllables[column]).astype(int)
