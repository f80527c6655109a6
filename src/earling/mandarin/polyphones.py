"""The reading of a polyphone that no listed word settles, from the characters around it.

The network is g2pM's (Park & Lee 2020, Apache-2.0): see scripts/convert_polyphones.py.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from earling.mandarin.pinyin import parse_pinyin
from earling.mandarin.words import Syllable

WEIGHTS = Path(__file__).with_name("polyphones.safetensors")
REACH = 4  # characters on each side
_START, _END, _UNKNOWN = "\x02", "\x03", "\x00"
_FULL_WIDTH = str.maketrans(",;:!?()", "，；：！？（）")  # as the network's texts have them


class _Network(NamedTuple):
    weights: dict[str, NDArray[np.float32]]
    characters: dict[str, int]
    readings: dict[str, dict[str, int]]  # for each polyphone, each reading's row of the output


@cache
def _network() -> _Network:
    with safe_open(WEIGHTS, "np") as file:
        weights = {name: file.get_tensor(name).astype(np.float32) for name in file.keys()}  # noqa: SIM118
        about = file.metadata()
    places = {character: at for at, character in enumerate(about["characters"])}
    return _Network(weights, places, json.loads(about["readings"]))


def is_polyphone(character: str) -> bool:
    return character in _network().readings


def logits(text: str, places: Sequence[int]) -> list[dict[Syllable, float]]:
    """Of each reading of the polyphones at these places, which are in order."""
    if not places:
        return []
    weights, _, readings = _network()
    first = max(0, places[0] - REACH)
    states = _states(text[first : places[-1] + REACH + 1])[[at - first for at in places]]
    hidden = np.maximum(states @ weights["hidden"] + weights["hidden_bias"], 0)
    found = []
    for at, own in zip(places, hidden, strict=True):
        rows = list(readings[text[at]].values())
        scores = weights["output"][rows] @ own + weights["output_bias"][rows]
        syllables = (s for spelling in readings[text[at]] for s in parse_pinyin(spelling) or ())
        found.append(dict(zip(syllables, scores.tolist(), strict=True)))
    return found


def _states(text: str) -> NDArray[np.float32]:
    """The LSTM's two directions run as one, with the second on the text reversed."""
    weights, characters, _ = _network()
    text = _START + text.translate(_FULL_WIDTH) + _END
    embedded = weights["embedding"][[characters.get(c, characters[_UNKNOWN]) for c in text]]
    inputs = np.hstack([embedded, embedded[::-1]]) @ weights["input"] + weights["bias"]
    recurrent = weights["recurrent"]
    size = len(recurrent)
    states, cell = np.zeros((len(text) + 1, size), np.float32), np.zeros(size, np.float32)
    for at, own in enumerate(inputs):
        total = own + states[at] @ recurrent
        gates = np.tanh(total[: 3 * size] / 2) / 2 + 0.5  # the sigmoid, which cannot overflow so
        cell = gates[size : 2 * size] * cell + gates[:size] * np.tanh(total[3 * size :])
        states[at + 1] = gates[2 * size :] * np.tanh(cell)
    return np.hstack([states[2:-1, : size // 2], states[-2:1:-1, size // 2 :]])
