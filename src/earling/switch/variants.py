"""The conditions that a design stands for: its named variations, and the settings of its sweep."""

import itertools
import math
import tomllib
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

from earling.core.errors import EarlingError
from earling.core.settings import check_settings, read_settings
from earling.switch.design import Condition, Design

ONLY_CONDITION = "design"
BOTH_WORDS, ONE_WORD = "both words", "one word"  # the tests of the reference
MOST_SETTINGS = 20_000
# A condition lists its own words or tests in full. Other tables it changes key by key.
REPLACED = ("words", "tests")
_BUILT_IN = resources.files("earling.switch") / "designs"


def built_in_names() -> list[str]:
    return sorted(file.name.removesuffix(".toml") for file in _BUILT_IN.iterdir())


def built_in_text(name: str) -> str:
    if name not in built_in_names():
        raise EarlingError(f"No design is called {name!r}. Use: {', '.join(built_in_names())}")
    return (_BUILT_IN / f"{name}.toml").read_text(encoding="utf-8")


def built_in(name: str) -> Design:
    return check_settings(tomllib.loads(built_in_text(name)), Design, name)


def read_design(path: Path, encoding: str | None = None) -> Design:
    """The design in a file, or else the built-in one of that name."""
    if path.is_file():
        return read_settings(path, Design, encoding)
    if str(path) in built_in_names():
        return built_in(str(path))
    raise EarlingError(
        f"{path} is not a design file. `earling switch design > {path.stem}.toml` writes one to "
        f"start from. The built-in designs are: {', '.join(built_in_names())}"
    )


def with_options(design: Design, **options: int | None) -> Design:
    """The design with those of the command's options that were given."""
    given = {key: value for key, value in options.items() if value is not None}
    return check_settings(design.model_dump() | given, Design, "An option")


def conditions(design: Design) -> dict[str, Condition]:
    base = design.model_dump(include=set(Condition.model_fields))
    found = {}
    for name, changes in (design.conditions or {ONLY_CONDITION: {}}).items():
        kept = {
            key: value for key, value in base.items() if key not in REPLACED or key not in changes
        }
        found[name] = check_settings(merge(kept, changes), Condition, f"[conditions.{name}]")
    return found


def merge(table: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(table)
    for key, value in changes.items():
        nested = isinstance(value, Mapping) and isinstance(table.get(key), Mapping)
        merged[key] = merge(table[key], value) if nested else value
    return merged


def changed(table: Mapping[str, Any], setting: Mapping[str, Any]) -> Condition:
    """A dumped condition with the values of dotted keys, such as `learning.rate`, replaced."""
    for key, value in setting.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        table = merge(table, value)
    return check_settings(table, Condition, "A setting of [sweep]")


def sweep_axes(design: Design) -> dict[str, list[Any]]:
    axes = dict(_flatten(design.sweep, ""))
    for key, values in axes.items():
        if not isinstance(values, list) or not values or len(set(map(repr, values))) < len(values):
            raise EarlingError(
                f"sweep.{key}: list different values to try, as in training.trials = [60, 120]"
            )
    if (count := math.prod(map(len, axes.values()))) > MOST_SETTINGS:
        raise EarlingError(f"sweep: {count:,} settings are too many; keep to {MOST_SETTINGS:,}")
    return axes


def settings(axes: Mapping[str, list[Any]]) -> Iterator[dict[str, Any]]:
    for values in itertools.product(*axes.values()):
        yield dict(zip(axes, values, strict=True))


def _flatten(table: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in table.items():
        if isinstance(value, Mapping):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def many_talker_reference(condition: Condition) -> Condition:
    """The paper's many-talker design on the banks of `condition`, with the same learner.

    Its words are a minimal pair, as far apart on one cue as buk and puk are on VOT, and each cue
    that no word sets is drawn anew on every trial. Infants are known to pass it.
    """
    reference, talker_cues = condition.reference, condition.talker_cues
    first, second, *_ = condition.words.values()
    contrast = next((cue for cue in first if first[cue] != second.get(cue)), next(iter(first)))
    sizes = {cue: condition.size(cue) for cue in condition.cues}
    margin = sizes[contrast] // 4
    shared = {cue: condition.unit(cue, value) + 1 for cue, value in first.items()}
    talker_count = max((sizes[cue] for cue in talker_cues), default=0) if reference.linked else 0
    named = isinstance(condition.cues[contrast], list)
    table = {
        "cues": {
            cue: bank for cue, bank in condition.cues.items() if cue in (*first, *talker_cues)
        },
        "words": {
            "first": {**shared, contrast: 1 + margin},
            "second": {**shared, contrast: sizes[contrast] - margin},
        },
        "talkers": {
            str(number): {cue: number * sizes[cue] // talker_count + 1 for cue in talker_cues}
            for number in range(talker_count)
        },
        "variability": {
            contrast: 0 if named else reference.jitter,
            **({} if reference.linked else dict.fromkeys(talker_cues, "random")),
        },
        "learning": condition.learning,
        "training": {"trials": reference.trials or condition.training.trials},
        "tests": {BOTH_WORDS: {}, ONE_WORD: {"words": ["first"]}},
    }
    return Condition.model_validate(table)
