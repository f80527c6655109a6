"""The acoustics of every token. Each talker is sampled first, for a pitch range and a ceiling."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.ndimage import uniform_filter1d

from earling.acoustics import formants, voice, vot
from earling.acoustics.pitch import Floats, Singles
from earling.acoustics.voice import Voice
from earling.acoustics.vowel import STEADY
from earling.core import audio
from earling.core.corpus import Utterance
from earling.core.parallel import thread_map
from earling.core.progress import notice, progress
from earling.core.time import SAMPLE_RATE, TICKS_PER_SECOND, to_seconds
from earling.measurement.flags import Flag
from earling.measurement.tokens import Rows, Tokens

Sound = tuple[Singles, float]  # samples, and the highest frequency in them
Columns = dict[str, NDArray[Any]]
BLOCK, MARGIN = 12 * TICKS_PER_SECOND, 300_000  # ticks of tokens that are read at once; more audio
SAMPLE_SECONDS, SAMPLE_VOWELS, ROUGH_STEP = 60, 40, 0.03  # of each talker; between frames
MIDDLING_PITCH, PRAATS_CEILING = 170, 5500  # for a talker whose sample has no voice
STEADY_PLACES = np.linspace(*STEADY, 7)
DRIFT = 801  # samples: what is slower than about 15 Hz is removed
SHORTEST = 0.025  # seconds: a formant's window
SILENT, CLIPPED = 1e-10, 0.002  # a mean square; a share of samples at full scale
HIGHEST_F1 = 0.25  # of the ceiling, or of `LOW_CEILING`: above it, the true F1 was not found
LOW_CEILING = 5000
FEWEST_INITIAL, LEAST_PREVOICED = 5, 0.25  # stops after a pause; the share of them with a lead
LARGE_JUMP = 0.75  # octaves
REFERENCE = 4e-10  # Praat's 0 dB


class Talker(NamedTuple):
    pitch_floor: float
    pitch_ceiling: float
    usual_pitch: float
    formant_ceiling: float


class Release(NamedTuple):
    flag: int
    vot_ms: float = np.nan
    burst: float = np.nan
    voicing_onset: float = np.nan


class Block(NamedTuple):
    """Tokens that lie together, as rows of their tables, and the audio around them."""

    span: Utterance
    syllables: Rows
    phones: Rows


class Measurer:
    """Fills `syllables`, `phones` and `tracks`, which are columns. Threads write separate rows."""

    def __init__(self, tokens: Tokens, utterances: Sequence[Utterance], points: int) -> None:
        def empty(names: str, *shape: int, kind: type = float) -> Columns:
            return {name: np.full(shape, np.nan, kind) for name in names.split()}

        count, given = len(tokens.syllables), tokens.phones
        self.syllables = empty("intensity_db f0_mean f0_min f0_max creak_share", count)
        self.phones = empty("intensity_db f0 f1 f2 f3 vot_ms burst voicing_onset", len(given))
        self.tracks = empty("f0_hz f1 f2 f3", count, points, kind=np.float32)
        self.tracks["creak"] = np.zeros((count, points), np.int8)
        self.syllables["flag"], self.phones["flag"] = (
            np.zeros(count, int),
            np.zeros(len(given), int),
        )
        self._spans = (
            tokens.syllables[["first", "last", "start", "end"]].to_numpy() / TICKS_PER_SECOND
        )
        self._edges = given[["first", "last"]].to_numpy() / TICKS_PER_SECOND
        times = given[["closure", "end", "vowel_end", "after"]].to_numpy(float)
        self._stop_times, self._stops = times / TICKS_PER_SECOND, (given.kind == "stop").to_numpy()
        self._vowels = given.kind.isin(["vowel", ""]).to_numpy()
        self._aspirated = given.aspirated.to_numpy()
        self._may_lead = (given.voiced | (given.after_pause & ~given.aspirated)).to_numpy()
        # Many spellings use b, d and g for voiceless stops, so those are measured both ways.
        self._unsure = (given.voiced & (tokens.inventory == "spelling")).to_numpy()
        self._initial, self._if_voiceless = given.after_pause.to_numpy(), dict[int, Release]()
        first, last = self._spans[:, :1], self._spans[:, 1:2]
        self.tracks["time"] = first + (last - first) * (np.arange(points) + 0.5) / points
        self.blocks = _blocks(tokens, utterances)
        self.talkers: dict[str, Talker] = {}
        self.faults: dict[Utterance, str] = {}

    def run(self) -> None:
        sampled: dict[str, list[Block]] = {}
        rest = []
        for number in np.random.default_rng(0).permutation(len(self.blocks)).tolist():
            own = sampled.setdefault(self.blocks[number].span.speaker, [])
            if sum(block.span.seconds for block in own) < SAMPLE_SECONDS:
                own.append(self.blocks[number])
            else:
                rest.append(number)
        with progress("Measuring", len(self.blocks)) as advance:
            for count in thread_map(self._begin, sampled.values()):
                advance(count)
            blocks = [self.blocks[number] for number in sorted(rest)]
            for _ in thread_map(lambda block: self._measure(block, self._read(block)), blocks):
                advance(1)
        self._settle_voicing()

    def _settle_voicing(self) -> None:
        """Stops that have no lead after a pause are voiceless, and elsewhere only carry voicing."""
        initial = self.phones["vot_ms"][self._unsure & self._initial]
        initial = initial[np.isfinite(initial)]
        if len(initial) >= FEWEST_INITIAL and (initial < 0).mean() < LEAST_PREVOICED:
            notice(
                "After a pause, stops such as b and d have no prevoicing, so are read as voiceless."
            )
            for row, release in self._if_voiceless.items():
                self._keep_release(row, release)

    def _read(self, block: Block) -> Sound | None:
        try:
            samples = audio.read_utterance(block.span)
            # A breath on the microphone makes a slow swing, which would pass for pitch and level.
            drift = uniform_filter1d(uniform_filter1d(samples, DRIFT), DRIFT)
            return samples - drift, audio.sample_rate(block.span.audio) / 2
        except audio.AudioError as error:
            self.faults[block.span] = error.reason
            return None

    def _begin(self, blocks: Sequence[Block]) -> int:
        """Fit a talker's settings to these blocks, and measure them while they are at hand."""
        sounds = [self._read(block) for block in blocks]
        pitches, costs = [np.empty(0)], []
        for block, sound in zip(blocks, sounds, strict=True):
            if not sound:
                continue
            origin = to_seconds(block.span.start)
            rough = Voice.of(sound[0], *voice.WIDEST, ROUGH_STEP)
            spans = self._spans[block.syllables, :2] - origin
            pitches += [rough.hertz[rough.frames(*span)] for span in spans]
            edges = self._edges[block.phones[self._vowels[block.phones]]] - origin
            longest = np.argsort(edges[:, 0] - edges[:, 1])[: -(-SAMPLE_VOWELS // len(blocks))]
            costs += list(_steady(*sound, _sounding(rough, edges[longest]), formants.CEILINGS)[1].T)
        hertz = (pitch := np.concatenate(pitches))[np.isfinite(pitch)]
        usual = float(np.median(hertz)) if len(hertz) else MIDDLING_PITCH
        best = formants.fit_ceiling(np.array(costs)[..., None], usual) if costs else None
        ceiling = PRAATS_CEILING if best is None else formants.CEILINGS[best]
        self.talkers[blocks[0].span.speaker] = Talker(*voice.pitch_range(hertz), usual, ceiling)
        for block, sound in zip(blocks, sounds, strict=True):
            self._measure(block, sound)
        return len(blocks)

    def _measure(self, block: Block, sound: Sound | None) -> None:
        if not sound:
            self.syllables["flag"][block.syllables] = Flag.UNREADABLE_AUDIO
            self.phones["flag"][block.phones] = Flag.UNREADABLE_AUDIO
            return
        samples, nyquist = sound
        talker, origin = self.talkers[block.span.speaker], to_seconds(block.span.start)
        speech = Voice.of(samples, talker.pitch_floor, talker.pitch_ceiling)
        spans, edges = self._spans[block.syllables] - origin, self._edges[block.phones] - origin
        whole = np.where(spans[:, 2:3] < spans[:, 3:], spans[:, 2:], spans[:, :2])
        _levels(samples, whole, self.syllables, block.syllables)
        _levels(samples, edges, self.phones, block.phones)
        mended = np.full(len(speech.hertz), np.nan)
        for row, span in zip(block.syllables, spans[:, :2], strict=True):
            own = speech.frames(*span)
            mended[own] = self._pitch(row, speech, own, origin, talker.usual_pitch)
        self._formant_tracks(block.syllables, samples, nyquist, origin, talker)
        rows = block.phones[self._vowels[block.phones]]
        sounding = _sounding(speech, self._edges[rows] - origin)
        centre = _steady(samples, nyquist, sounding, [talker.formant_ceiling])[0][0]
        centre = _possible(centre, talker)
        self._keep_vowels(rows, centre, sounding, speech, mended)
        for row in block.phones[self._stops[block.phones]]:
            given = row, samples, speech, origin, talker.usual_pitch
            self._keep_release(row, self._release(*given, self._may_lead[row]))
            if self._unsure[row] and not self._initial[row] and self.phones["vot_ms"][row] < 0:
                self._if_voiceless[row] = self._release(*given, False)

    def _pitch(self, row: int, speech: Voice, own: slice, origin: float, usual: float) -> Floats:
        hertz, state = speech.syllable(own, usual)
        counts, voiced = np.bincount(state, minlength=5), hertz[np.isfinite(hertz)]
        place = (self.tracks["time"][row] - origin - speech.times[own.start]) / voice.STEP
        nearest = np.rint(place).astype(int).clip(0, len(hertz) - 1)
        between = np.interp(place, np.arange(len(hertz)), hertz)
        self.tracks["f0_hz"][row] = np.where(np.isnan(between), hertz[nearest], between)
        self.tracks["creak"][row] = state[nearest] == voice.CREAK
        self.syllables["creak_share"][row] = counts[voice.CREAK] / len(state)
        if len(voiced):
            for name, value in (
                ("mean", voiced.mean()),
                ("min", voiced.min()),
                ("max", voiced.max()),
            ):
                self.syllables[f"f0_{name}"][row] = value
        sounding = len(voiced) + counts[voice.CREAK]
        self.syllables["flag"][row] |= (
            Flag.CREAK * bool(counts[voice.CREAK])
            + Flag.OCTAVE_JUMP_MENDED * bool(counts[voice.MENDED])
            + Flag.PITCH_JUMP_REMOVED * bool(counts[voice.REMOVED])
            + Flag.LARGE_PITCH_JUMP * bool((np.abs(np.diff(np.log2(voiced))) > LARGE_JUMP).any())
            + Flag.LITTLE_VOICING * (0 < sounding < len(state) / 2)
            + Flag.NO_VOICING * (not sounding and not counts[voice.REMOVED])
        )
        return hertz

    def _formant_tracks(
        self, rows: Rows, samples: Singles, nyquist: float, origin: float, talker: Talker
    ) -> None:
        sounding = np.isfinite(self.tracks["f0_hz"][rows]) | (self.tracks["creak"][rows] > 0)
        times, found = self.tracks["time"][rows] - origin, np.full((*sounding.shape, 3), np.nan)
        ceilings = [talker.formant_ceiling]
        found[sounding] = formants.formants_at(samples, times[sounding], ceilings, nyquist)[0][0]
        found = _possible(found, talker)
        for number in range(3):
            self.tracks[f"f{number + 1}"][rows] = found[..., number]

    def _keep_vowels(
        self, rows: Rows, centre: Floats, sounding: Floats, speech: Voice, mended: Floats
    ) -> None:
        short = np.diff(self._edges[rows])[:, 0] < SHORTEST
        unvoiced, lacking = np.isnan(sounding[:, 0]), np.isnan(centre).any(axis=1)
        pitch = np.interp(_steady_times(sounding), speech.times, mended)
        values = np.c_[formants.median(pitch[..., None]), centre]
        causes = [short, unvoiced, lacking, np.isnan(values[:, 0])]
        flags = Flag.TOO_SHORT, Flag.NO_VOICING, Flag.NO_FORMANTS, Flag.NO_PITCH
        self.phones["flag"][rows] |= np.select(causes, flags, 0)
        for number in range(4):
            self.phones[f"f{number}"][rows] = np.where(short, np.nan, values[:, number])

    def _keep_release(self, row: int, release: Release) -> None:
        level = self.phones["flag"][row] & (Flag.SILENT | Flag.CLIPPED)
        for name, value in release._replace(flag=release.flag | level)._asdict().items():
            self.phones[name][row] = value

    def _release(
        self, row: int, samples: Singles, speech: Voice, origin: float, usual: float, may_lead: bool
    ) -> Release:
        start, end, vowel_end, after = self._stop_times[row] - origin
        aspirated = self._aspirated[row]
        if np.isnan(vowel_end):
            return Release(Flag.NOT_BEFORE_A_VOWEL)
        if np.isnan(speech.sounding(end, vowel_end + 2 * voice.STEP)[0]):
            return Release(Flag.NO_VOICING)
        pitch = speech.hertz[speech.frames(end, vowel_end)]
        f0 = np.median(early) if len(early := pitch[np.isfinite(pitch)][:6]) else usual
        after = -np.inf if np.isnan(after) else after
        stop = vot.Stop(start, end, vowel_end, f0, after, may_lead, aspirated)
        found = vot.find_release(samples, stop)
        at_voicing = found and 0 <= found.vot_ms < vot.SHORTEST_LAG
        if not found or (at_voicing and aspirated):
            return Release(Flag.NO_BURST)
        if np.isnan(found.voicing):
            return Release(Flag.VOICED_THROUGHOUT)
        flag = (
            Flag.BURST_AT_VOICING * bool(at_voicing)
            + Flag.WEAK_BURST * (found.rise < vot.FAINT_RISE)
            + Flag.SHORT_FOR_AN_ASPIRATED_STOP * bool(aspirated and found.vot_ms < 25)
        )
        return Release(flag, found.vot_ms, origin + found.burst, origin + found.voicing)


def _blocks(tokens: Tokens, utterances: Sequence[Utterance]) -> list[Block]:
    """So that memory does not grow with a recording, and unlabelled stretches are not read."""
    syllables, phones = tokens.syllables, tokens.phones
    holder = syllables.start.reindex(phones.in_syllable).set_axis(phones.index)
    starts = pd.concat([syllables.start, holder.fillna(phones.start)], ignore_index=True)
    both = pd.concat([t[["u", "first", "last", "start"]] for t in (syllables, phones)])
    u, first, last, start = both.to_numpy().T
    blocks = []
    for (number, _), rows in starts.groupby([u, starts // BLOCK]).indices.items():
        whole, early = utterances[number], min(first[rows].min(), start[rows].min()) - MARGIN
        early = whole.start if early < whole.start + MARGIN else early // 1000 * 1000
        span = replace(whole, start=int(early), end=int(min(last[rows].max() + MARGIN, whole.end)))
        own = rows < len(syllables)
        blocks.append(Block(span, rows[own], rows[~own] - len(syllables)))
    return blocks


def _levels(samples: Singles, spans: Floats, columns: Columns, rows: Rows) -> None:
    for row, (first, stop) in zip(rows, (spans * SAMPLE_RATE).clip(0).astype(int), strict=True):
        part = samples[first:stop]
        if (power := part @ part / max(len(part), 1)) < SILENT:
            columns["flag"][row] |= Flag.SILENT
            continue
        columns["intensity_db"][row] = 10 * np.log10(power / REFERENCE)
        if power > 0.01 and np.count_nonzero(np.abs(part) > 0.99) > CLIPPED * len(part):
            columns["flag"][row] |= Flag.CLIPPED


def _possible(hertz: Floats, talker: Talker) -> Floats:
    highest = HIGHEST_F1 * max(talker.formant_ceiling, LOW_CEILING)
    return np.where(hertz[..., :1] > highest, np.nan, hertz)


def _sounding(speech: Voice, edges: Floats) -> Floats:
    return np.array([speech.sounding(*edge) for edge in edges]).reshape(-1, 2)


def _steady_times(spans: Floats) -> Floats:
    return spans[:, :1] + np.diff(spans) * STEADY_PLACES


def _steady(
    samples: Singles, nyquist: float, spans: Floats, ceilings: Sequence[float]
) -> tuple[Floats, Floats]:
    """The formants and their cost, by ceiling and vowel."""
    times = _steady_times(spans)
    found = np.full((2, len(ceilings), *times.shape, 3), np.nan)
    voiced = np.isfinite(times)
    found[:, :, voiced] = formants.formants_at(samples, times[voiced], ceilings, nyquist)
    return formants.steady_state(*found)
