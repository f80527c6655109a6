"""Why a value is empty or doubtful."""

from enum import IntFlag, auto

import pandas as pd


class Flag(IntFlag):
    """The name, in lower case, is the reason in the tables."""

    UNREADABLE_AUDIO = auto()
    SILENT = auto()
    TOO_SHORT = auto()
    NO_VOICING = auto()
    NO_FORMANTS = auto()
    NO_PITCH = auto()
    NOT_BEFORE_A_VOWEL = auto()
    NO_BURST = auto()
    VOICED_THROUGHOUT = auto()
    OUTLYING_PITCH = auto()
    OUTLYING_FORMANTS = auto()
    OUTLYING_VOT = auto()
    SHORT_FOR_AN_ASPIRATED_STOP = auto()
    BURST_AT_VOICING = auto()
    WEAK_BURST = auto()
    LARGE_PITCH_JUMP = auto()
    CREAK = auto()
    PITCH_JUMP_REMOVED = auto()
    OCTAVE_JUMP_MENDED = auto()
    LITTLE_VOICING = auto()
    FAINT = auto()
    CLIPPED = auto()


def reasons(flags: pd.Series) -> pd.Series:
    def reason(value: int) -> str:
        own = Flag.SILENT if value & Flag.SILENT else Flag(value)  # which explains all the rest
        names = (str(flag.name).lower().replace("_", " ") for flag in own)
        return "; ".join(names).replace(" vot", " VOT")

    return flags.map({value: reason(int(value)) for value in flags.unique()}).astype("category")
