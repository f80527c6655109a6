"""Conditions by name: `all`, `keep=1`, `wrong=75%`, `both=random` and the rest."""

import re
from dataclasses import dataclass

from earling.study.conditions.environments import Amount

_NUMBER = r"\d+(?:\.\d+)?"
_AMOUNT = rf"{_NUMBER}%|\d+|all-but-\d+"
_NOISE = "random|incorrect"
# Each family's values, and how to describe them.
FAMILIES = {
    "keep": (_AMOUNT, "keep=25%, keep=1"),
    "wrong": (_AMOUNT, "wrong=50%, wrong=1, wrong=all-but-1"),
    "wrong4": (_AMOUNT, "wrong4=50%"),
    "confuse": (_AMOUNT, "confuse=50%"),
    "run": (r"[1-9]\d?", "run=3"),
    "front": (_NOISE, "front=random"),
    "back": (_NOISE, "back=incorrect"),
    "both": (_NOISE, "both=random"),
    "jitter": (rf"{_NUMBER}ms", "jitter=40ms"),
    "talkers": (r"[1-9]\d*", "talkers=2"),
    "minutes": (_NUMBER, "minutes=10"),
}
CONTEXT_FAMILIES = ("run", "front", "back", "both")
APART, AT = "apart:", "@"
WITHHOLDING = ("talkers", "minutes")  # these set their own amount of speech


@dataclass(frozen=True)
class Condition:
    family: str
    value: str = ""
    apart: bool = False  # a context condition's control: the same labels, never neighbours
    percent: float = 100  # of the training speech

    @property
    def name(self) -> str:
        return self.plain_name + (f"{AT}{self.percent:g}%" if self.percent < 100 else "")

    @property
    def plain_name(self) -> str:
        """Without its size."""
        return APART * self.apart + self.family + (f"={self.value}" if self.value else "")

    @property
    def amount(self) -> Amount:
        if self.value.endswith("%"):
            return Amount(share=self.number / 100)
        if self.value.startswith("all-but-"):
            return Amount(share=1.0, count=-int(self.value.removeprefix("all-but-")))
        return Amount(count=int(self.value))

    @property
    def number(self) -> float:
        return float(self.value.rstrip("%ms"))

    @property
    def pattern(self) -> tuple[str, ...]:
        if self.family == "run":
            return ("correct",) * int(self.value)
        noise = (self.value,)
        return noise * (self.family != "back") + ("correct",) + noise * (self.family != "front")


def parse_condition(text: str) -> Condition:
    """Case and spaces do not matter. Raises ValueError, with a name that would work."""
    name = "".join(text.lower().split())
    if name == "all":
        return Condition("all")
    family, _, value = name.removeprefix(APART).partition("=")
    if family not in FAMILIES:
        known = ", ".join(example for _, example in FAMILIES.values())
        raise ValueError(f"{text!r} is no condition. Conditions look like: all, {known}")
    values, example = FAMILIES[family]
    if not re.fullmatch(values, value):
        raise ValueError(f"{text!r} has no usable value; write it as in {example}")
    condition = Condition(family, value, apart=name.startswith(APART))
    if condition.apart and family not in CONTEXT_FAMILIES:
        raise ValueError(f"{text!r}: {APART} goes with {', '.join(CONTEXT_FAMILIES)} only")
    if value.endswith("%") and condition.number > 100:
        raise ValueError(f"{text!r} is over 100%; write it as in {example}")
    if family in ("keep", "minutes") and re.fullmatch(r"[0.]+%?", value):
        raise ValueError(f"{text!r} leaves nothing to learn from; write it as in {example}")
    return condition
