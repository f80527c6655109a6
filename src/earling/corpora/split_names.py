"""The ways in which people spell train, dev and test, in cells and in the names of files."""

import re
from collections.abc import Iterable
from functools import lru_cache

PRECEDENCE = ("test", "dev", "train", "")  # for speech that is marked twice
_SPLITS = {
    "test": "test|tests|testing|tst|eval|evaluation|heldout|holdout|测试|測試",
    "dev": "dev|devel|development|val|valid|validation|验证|驗證|开发|開發",
    "train": "train|training|训练|訓練",
}
_FILLER = "sets?|data|dataset|split|files|wavs?|audio|recordings|speakers|talkers|集|数据"
_SPLIT = {
    split: re.compile(f"({words})({_FILLER})?", re.IGNORECASE) for split, words in _SPLITS.items()
}
_NO_NAME = re.compile(rf"{_FILLER}|clean|other|all|final|\d+|h|[a-z]", re.IGNORECASE)
_SESSION = re.compile(r"(?<![a-z])(pre|post|re|mid)[\W_]*(test|train)", re.IGNORECASE)
_WORD = re.compile(r"(?i:h[eo]ld[\W_]?out)|\d+|[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+")


@lru_cache(4096)
def split_and_rest(name: str) -> tuple[str, str]:
    """`Test_set` and `dev-clean` name a split. `test_anna` also names a speaker."""
    words = [] if _SESSION.search(name) else _WORD.findall(name)
    splits = [_split(re.sub(r"[\W_]", "", word)) for word in words]
    if not any(splits) or {"train", "test"} <= set(splits):
        return "", name
    rest = [word for word, split in zip(words, splits, strict=True) if not split]
    named = not all(map(_NO_NAME.fullmatch, rest))
    return foremost(splits), "_".join(rest) if named else ""


def named_split(names: Iterable[str]) -> str:
    return foremost(split_and_rest(name)[0] for name in names)


def foremost(splits: Iterable[str]) -> str:
    return min(splits, key=PRECEDENCE.index, default="")


def _split(word: str) -> str:
    return next((split for split, pattern in _SPLIT.items() if pattern.fullmatch(word)), "")
