"""SRT and WebVTT subtitles, through FFmpeg's readers."""

import html
import io
import re
from collections import defaultdict
from pathlib import Path

from earling.core.errors import EarlingError
from earling.core.segments import Interval, Tier
from earling.core.text import read_text
from earling.core.time import to_ticks
from earling.mandarin.characters import HAN

FORMATS = {".srt": "srt", ".vtt": "webvtt"}
_VOICE = re.compile(r"<v(?:\.\S+)?\s+([^>]+)>")
_NAMED = re.compile(r"\[?([^\W\d][\w .]{0,24}?)\]?\s*[:：]\s*")
_MARKUP = re.compile(r"<rt>.*?</rt>|</?[\w:.][^>]*>|\{\\[^}]*\}", re.DOTALL)


def read_subtitles(path: Path, encoding: str | None = None) -> list[Tier]:
    """A tier for each speaker, who is named by `<v Anna>`, or by `Anna:` before every cue.

    Where most cues add a line in another script to their Chinese, each script has its own tier.
    """
    cues = _cues(path, read_text(path, encoding).lstrip())
    texts = [html.unescape(_MARKUP.sub("", cue.label)).strip() for cue in cues]
    voices = [match[1].strip() if (match := _VOICE.search(cue.label)) else "" for cue in cues]
    named = [match for text in texts if (match := _NAMED.match(text))]
    if len(named) == len(cues) > len({match[1] for match in named}):
        voices, texts = [m[1] for m in named], [m.string[m.end() :] for m in named]
    lines = [_by_script(text) for text in texts]
    if 2 * sum(len(own) > 1 for own in lines) <= len(lines):
        lines = [{"text": text} if text else {} for text in texts]
    found = defaultdict(list)
    for cue, voice, own in zip(cues, voices, lines, strict=True):
        for name, text in own.items():
            found[name, voice].append(cue._replace(label=text))
    return [Tier(name, sorted(own), speaker=voice) for (name, voice), own in found.items()]


def _by_script(text: str) -> dict[str, str]:
    lines = defaultdict(list)
    for line in text.splitlines():
        lines["hanzi" if re.search(f"[{HAN}]", line) else "text"].append(line)
    return {name: " ".join(own) for name, own in lines.items()}


def _cues(path: Path, text: str) -> list[Interval]:
    import av  # slow to load

    fault = EarlingError(
        f"{path} is not whole subtitles; each cue needs a line such as "
        "00:00:01,000 --> 00:00:02,500 before its text"
    )
    # FFmpeg takes `1.5` for 1.005 s.
    text = re.sub(r"(?m)^.*-->.*", lambda line: _in_milliseconds(line[0]), text)
    try:
        with av.open(io.BytesIO(text.encode()), "r", FORMATS[path.suffix.lower()]) as file:
            cues = [
                Interval(
                    to_ticks(float(cue.pts * cue.time_base)),
                    to_ticks(float((cue.pts + (cue.duration or 0)) * cue.time_base)),
                    bytes(cue).decode(),
                )
                for cue in file.demux()
                if cue.pts is not None
            ]
    except (av.FFmpegError, UnicodeError) as error:
        raise fault from error
    # FFmpeg passes over a cue whose times it cannot read, or takes it for the last one's text.
    written = set(re.findall(r"(?m)^.*-->.*\n(?=.*\S)", text))
    if len(cues) < max(len(written), 1) or any("-->" in cue.label for cue in cues):
        raise fault
    return cues


def _in_milliseconds(times: str) -> str:
    return re.sub(r"(:\d\d[.,])(\d{1,2})\b", lambda m: m[1] + m[2].ljust(3, "0"), times)
