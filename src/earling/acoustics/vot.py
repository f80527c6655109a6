"""Voice onset time: from a stop's release burst to the start of voicing.

The burst is the sharp rise at high frequencies after which the closure's quiet does not return.
Voicing starts where the first harmonics become strong and periodic, and stay so into the vowel.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from earling.acoustics.pitch import Floats, Singles, kernel
from earling.acoustics.vowel import Vowel
from earling.core.time import SAMPLE_RATE

# Times are in milliseconds, one frame each, and levels in dB.
FRAME = SAMPLE_RATE // 1000
SHORTEST_LAG, SHORTEST_ASPIRATION, SHORTEST_LEAD, LONGEST = 3, 20, 20, 250
SLACK = 40  # by which a label's edge may be wrong
INTO_VOWEL = 120  # how far to look for the vowel's full strength
LEAD_IN, LONGEST_UNCUT = 35, 125  # a file's first moments, and the longest lag from a burst in them
NOISE_BANDS, NOISE_RANGE = (700, 2500), 40  # lower edges in Hz; below its peak, all is quiet
CLOSURE = 12  # the least quiet that comes before a burst
BURST_RISE, FAINT_RISE, WEAK_RISE, CLEAR_RISE, ABOVE_CLOSURE = 6, 8, 10, 16, 7
SWELL = 6  # from one `CLOSURE`'s length to the next
PERIODIC = 0.75  # the correlation of one period with the next
# Below the vowel's first harmonics: its start, the least lull before that, a voice bar that
# starts afresh, and one that carries on from the sound before.
VOICING_DEPTH, SHALLOWEST_LULL, VOICE_BAR_DEPTH, CARRIED_DEPTH = 14, 6, 28, 16


class Stop(NamedTuple):
    """Roughly where a stop is, in seconds, as an aligner would have it."""

    start: float
    end: float
    vowel_end: float
    f0: float  # early in the vowel
    after: float = -np.inf  # the end of the speech before it
    may_lead: bool = True  # in a voiceless stop, voicing left over from that speech is no lead
    aspirated: bool = False


class Release(NamedTuple):
    burst: float  # seconds
    voicing: float  # before the burst if the stop is prevoiced; NaN if it never ceased
    rise: float  # of the burst, in dB

    @property
    def vot_ms(self) -> float:
        return float(np.round(1000 * (self.voicing - self.burst)))


def landmarks(samples: Floats, vowel: Vowel) -> tuple[float, float] | None:
    """The burst and the start of voicing of a word's first stop, if it clearly begins with one."""
    start = vowel.start - LONGEST / 1000
    found = find_release(samples, Stop(start, vowel.start, vowel.end, np.median(vowel.f0[:5])))
    if not found or found.rise < WEAK_RISE or not abs(found.vot_ms) >= SHORTEST_LAG:
        return None
    is_edge = 1000 * found.burst < LEAD_IN and found.vot_ms > LONGEST_UNCUT
    return None if is_edge else (found.burst, found.voicing)


def voice_onset_time(samples: Floats, vowel: Vowel) -> float:
    """Between those `landmarks`, in milliseconds, or NaN."""
    burst, voicing = landmarks(samples, vowel) or (np.nan, np.nan)
    return float(np.round(1000 * (voicing - burst)))


def find_release(samples: NDArray[np.floating], stop: Stop) -> Release | None:
    """None where there is no burst, as when the stop is said as a fricative or an approximant."""
    end = round(1000 * stop.end)
    start = max(round(1000 * stop.start), end - 2 * LONGEST)
    last = min(max(round(1000 * stop.vowel_end), end + SLACK), end + INTO_VOWEL)
    first = round(max(start - LONGEST + SLACK, min(1000 * stop.after, start) - SLACK - CLOSURE))
    start, end, last = start - first, end - first, last - first  # frames count from `first`
    noise, harmonics, periodic = _levels(samples, first, last + SLACK, stop.f0)
    period, vowel = round(1000 / stop.f0), end + int(harmonics[end:last].argmax())
    level = _running(harmonics, period + 1).max(axis=1) - harmonics[vowel]  # held between pulses
    latest = min(end + SLACK, max(vowel, end + 10))
    if not (found := _find_burst(noise, start, end, latest)):
        return None
    if first + found[0] < LEAD_IN:  # a file's own start may click, and the room's noise follow
        later = _find_burst(noise, found[0] + SLACK, end, latest)
        if later and later[1] >= WEAK_RISE and level[later[0] + SHORTEST_LAG] < -VOICING_DEPTH:
            found = later
    burst, earliest = found[0], round(max(1000 * stop.after - first, 0))
    voicing, lead = _voicing(level, periodic, burst, end, vowel), None
    if voicing is None or voicing - burst < SLACK:
        lead = _voice_bar(level[:burst], periodic[:burst], period, earliest)
    if lead is not None and stop.may_lead:
        lead = _closing(noise[:burst], lead, period) if lead == earliest else lead
        return Release((first + burst) / 1000, (first + lead) / 1000, found[1])
    if voicing is None:
        return Release((first + burst) / 1000, np.nan, found[1])
    voicing = lead if lead is not None and lead > earliest else voicing
    shortest = SHORTEST_ASPIRATION if stop.aspirated else SHORTEST_LAG
    if voicing - burst < shortest:  # that may be the vowel's own start, after a weak burst
        found = _find_burst(noise, start, end, voicing - shortest - 2) or found
    return Release((first + found[0]) / 1000, (first + max(voicing, found[0])) / 1000, found[1])


def _voicing(level: Floats, periodic: Floats, burst: int, end: int, vowel: int) -> int | None:
    """After the lull. An echo, or voicing left over, may fill that, and then it must be passed."""
    lull = burst + int(level[burst : max(min(end + 10, vowel), burst) + 1].argmin())
    depth = -min(level[lull], level[burst - 5 : burst].min())
    if depth < SHALLOWEST_LULL:
        return None
    threshold = min(VOICING_DEPTH, max(depth - 5, depth / 2))
    frames = slice(lull, max(vowel, lull) + 1)
    strong = ((level[frames] + threshold) / 4).clip(-1, 1)
    return lull + int(_onward(strong + _aperiodic(periodic[frames])).argmax())


def _aperiodic(periodic: Floats) -> Floats:
    return (8 * (periodic - PERIODIC)).clip(-2, 0)


def _levels(
    samples: NDArray[np.floating], first: int, frames: int, f0: float
) -> tuple[Floats, Floats, Floats]:
    """The levels of noise and of the first harmonics, and how periodic the sound is."""
    size = 1 << ((frames + SLACK) * FRAME).bit_length()
    lacking, part = max(-first, 0), np.zeros(size, np.float32)
    given = samples[max(first, 0) * FRAME : max(first + frames, 0) * FRAME]
    part[lacking * FRAME :][: len(given)] = given - given.sum() / max(len(given), 1)
    pitch = 10 * round(f0 / 10)
    edges = [(low, 0) for low in NOISE_BANDS] + [(0.7 * pitch, max(600, 2 * pitch))]
    responses = np.array([_response(size, *edge) for edge in [*edges, (0.7 * pitch, 1200)]])
    waves = scipy.fft.irfft(scipy.fft.rfft(part) * responses)[:, : frames * FRAME]
    power = (waves[:3] ** 2).reshape(3, frames, FRAME).mean(axis=2)
    power[2, 1:] = (power[2, 1:] + power[2, :-1]) / 2
    levels = 10 * np.log10(power.astype(np.float64) + 1e-7 * power.max() + 1e-20)
    noise = levels[:2].mean(axis=0)
    if lacking:  # a word cut out at its burst is taken to have had quiet before it
        recorded = noise[lacking : lacking + len(given) // FRAME]
        noise[:lacking] = min(np.quantile(recorded, 0.1), noise.max() - 30) if len(recorded) else 0
    periodic = np.zeros(frames)
    _periodicity(np.ascontiguousarray(waves[3, ::2]), SAMPLE_RATE / f0, periodic)
    return noise.clip(noise.max() - NOISE_RANGE), levels[2], periodic


@cache
def _response(size: int, low: float, high: float) -> Singles:
    """The edges are soft, so that a burst does not ring."""
    hertz = np.fft.rfftfreq(size, 1 / SAMPLE_RATE)
    passed = hertz**4 / (hertz**4 + low**4) / (1 + (hertz / high) ** 4 if high else 1)
    return np.asarray(passed, np.float32)


def _running(level: Floats, frames: int) -> Floats:
    """For each frame, the last so many up to it."""
    return sliding_window_view(np.concatenate([np.full(frames - 1, level[0]), level]), frames)


def _onward(evidence: Floats) -> Floats:
    return np.cumsum(evidence[::-1])[::-1]


def _find_burst(noise: Floats, start: int, end: int, latest: int) -> tuple[int, float] | None:
    recent = _running(noise, CLOSURE)
    usual, highest = recent.mean(axis=1), recent.max(axis=1)
    earliest = max(start - SLACK // 2, CLOSURE + 1)
    if min(end, latest) < earliest:
        return None
    closure = earliest + int(usual[earliest : min(end, latest) + 1].argmin())
    times = np.arange(max(min(closure - CLOSURE // 2, start + 5), earliest), latest + 1)
    # Against the closure's highest frame too, lest one glottal pulse after another pass for bursts.
    before = (usual[times - 2] + highest[times - 2]) / 2
    after = (noise[times] + noise[times + 1] + noise[times + 2]) / 3
    after = np.maximum(noise[times], after)
    rise = np.where(after > highest[times - 2] + BURST_RISE / 2, after - before, 0)
    # Aspiration may swell with no burst to speak of, and its start is then the release.
    swell = np.minimum(usual[times + CLOSURE - 1] - SWELL, noise[times] - SWELL / 2)
    sudden = np.maximum(rise, (BURST_RISE + 1) * (swell > usual[times - 2]))
    quiet = np.quantile(noise[max(closure - CLOSURE, end - 150) : end + 1], 0.1)
    floor = max(usual[closure], quiet)
    open_since = _onward(((noise[times] - floor - ABOVE_CLOSURE) / 4).clip(-1, 1))
    score = sudden.clip(max=CLEAR_RISE) + 0.6 * open_since - 0.3 * (before - floor).clip(0)
    best = int(np.where(sudden > BURST_RISE, score, -np.inf).argmax())
    if sudden[best] <= BURST_RISE:
        return None
    edge = noise[times[best] : times[best] + 3]  # the filters smear it backwards
    return int(times[best] + (edge > edge.max() - 8).argmax()), float(rise[best : best + 3].max())


def _voice_bar(level: Floats, periodic: Floats, period: int, earliest: int) -> int | None:
    """Where the voicing starts that lasts until the burst, or nearly."""
    closure = level[: len(level) - 3]
    evidence = ((closure + VOICE_BAR_DEPTH) / 4).clip(-1, 1)
    late = len(closure) - 2 * period  # from here, a period is compared with the burst
    evidence[:late] += _aperiodic(periodic[:late])
    total = _onward(evidence)[earliest:]
    if len(total) < SHORTEST_LEAD or total.max() < SHORTEST_LEAD - 5:
        return None
    onset = earliest + int(total.argmax())
    if onset > earliest + period + 5:  # it starts afresh, and so is no hum
        bar = np.median(closure[onset:])
        fresh = closure[max(onset - 3 * period, 0) : onset].min() < bar - 8
        return onset + int((closure[onset:] > bar - 8).argmax()) if fresh else None
    return earliest if earliest and closure[-5] > -CARRIED_DEPTH else None


def _closing(noise: Floats, labelled: int, period: int) -> int:
    """Where voicing never ceased, the lead is the closure, which starts as the noise falls."""
    first = max(labelled - SLACK, 0)
    held = _running(noise[::-1], period + 1).max(axis=1)[::-1][first : -period - 3]
    if len(held) <= SHORTEST_LEAD:
        return labelled
    loud, quiet = held[:SLACK].max(), np.quantile(held, 0.1)
    fallen = _onward(np.sign((loud + quiet) / 2 - held))
    return first + int(fallen.argmax()) if loud - quiet > WEAK_RISE else labelled


@kernel
def _periodicity(wave: Singles, period: float, found: Floats) -> None:
    """How well the period that starts at each frame matches the next. `wave` is at half rate."""
    width = max(int(0.6 * period), 3 * FRAME)
    for frame in range(len(found)):
        at = frame * FRAME // 2
        own = wave[at : at + width]
        for lag in range(int(0.38 * period), min(int(0.66 * period), len(wave) - at - width)):
            other = wave[at + lag : at + lag + width]
            both = first = second = np.float32(0)
            for n in range(width):
                both += own[n] * other[n]
                first += own[n] * own[n]
                second += other[n] * other[n]
            found[frame] = max(found[frame], both / np.sqrt(float(first) * second + 1e-30))
