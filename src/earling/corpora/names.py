"""What the names of folders and files may stand for: a person, a session, a task or a group."""

import re

_NUMBERED = r"[\W_]*(\d+|(?<=[\W_])[a-z])?"
SESSION = (
    r"(visit|session|sess|ses|day|week|month|wave|time|timepoint|take|block|run|part|trial|rep"
    r"|round|phase|list|batch|task|cond|condition|step|tone|item|chapter|disc|mic|channel)s?"
)
DATE = r"(19|20)\d\d[\W_]?[01]\d[\W_]?[0-3]\d|\d\d?[\W_]?(mo|months?)"
GROUP = r"male|female|man|woman|boy|girl|adult|kid|control|patient|(non[\W_]?)?native|learner|voice"
# Names of occasions, materials, kinds of file and groups of people.
_NOT_A_PERSON = re.compile(
    rf"((first|second|third|last|\d(st|nd|rd|th)|home|lab)?[\W_]?{SESSION}"
    r"|(map|picture)[\W_]?task|任务|词表|朗读|访谈|录音|单字|句子|短文"
    r"|(pre|post|re|mid)[\W_]?(test|training)?|baseline|follow[\W_]?up|before|after"
    r"|(mon|tues|wednes|thurs|fri|satur|sun)day|morning|afternoon|evening"
    r"|read|reading|spontaneous|interview|conversation|dialogue|story|passage|wordlist|word"
    r"|sentence|sent|utterance|utt|syllable|vowel|stimuli|stimulus|stim|filler|target|practice"
    r"|quiet|noise|noisy|clean|clear|casual|fast|slow|normal|loud|ids|ads|long|short"
    r"|happy|sad|angry|neutral|statement|question|old|new|redo|cut|edited|trimmed|zoom"
    r"|wav|flac|mp3|audio|sound|clip|recording|rec|data|corpus|raw|original|copy|copies|backup|processed"
    rf"|file|sample|track|segment|seg|chunk|group|site)s?{_NUMBERED}"
    rf"|({GROUP}|men|women|children|speakers|talkers)s?|dr\d|l[12]|{DATE}|第.+[次天]",
    re.IGNORECASE,
)
SESSION_PART = re.compile(
    rf"[\W_]+({SESSION}[\W_]*\d+|(pre|post)(test)?|{DATE})$|^({SESSION}[\W_]*\d+|{DATE})[\W_]+",
    re.IGNORECASE,
)
PERSON = re.compile(
    r"(speaker|spkr?|talker|subject|subj|sub|participant|child|infant|baby|说话人|被试)"
    rf"([\W_]*[a-z]?\d+|[\W_]+[a-z]+|[a-d])|({GROUP})[\W_]*\d+",
    re.IGNORECASE,
)
CODE = re.compile(r"(s|p|pp|sp|id|ssb|m|f|w|b|g)\d+|(?-i:[MF][A-Z]{3}\d)", re.IGNORECASE)
# Names with no separator: AISHELL-1's, AISHELL-3's, `m01ae`, and `anna1`.
_JOINED = re.compile(
    r"BAC009(S\d{4})(W\d{4})|(SSB\d{4})(\d{4})|([A-Za-z]+\d{2,})([A-Za-z].*)|(\D+)(\d+)"
)
_PART = re.compile(rf"(?:{PERSON.pattern}|{DATE})(?![^\W_])|[^_\-\s.]+", re.IGNORECASE)


def name_parts(stem: str) -> list[str]:
    stem = re.sub(r"^((?i:train|test)|dev|DEV)[_-](?=.)", "", stem)  # Dev is a name
    parts = [match[0] for match in _PART.finditer(stem)] or [stem]
    if len(parts) == 1 and not PERSON.fullmatch(stem) and (joined := _JOINED.fullmatch(stem)):
        return list(filter(None, joined.groups()))
    return parts


def is_person(name: str) -> bool:
    return bool(PERSON.fullmatch(name) or CODE.fullmatch(name)) and not is_other(name)


def is_other(name: str) -> bool:
    return bool(_NOT_A_PERSON.fullmatch(name))
