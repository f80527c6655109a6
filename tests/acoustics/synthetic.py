"""Words of known F0, formants and VOT, from Praat's Klatt synthesiser."""

import numpy as np
from parselmouth.praat import call, run

RATE = 16_000
BURST = 0.25  # seconds into the recording
BURST_HERTZ = {"labial": 1100, "alveolar": 4200, "velar": 2300}


def word(f0=200, formants=(500, 1500, 2500), vot=None, place="alveolar", seed=0, **options):
    """A vowel, after a stop if `vot` gives its milliseconds.

    The options: `seconds` of vowel, `glide` in semitones over them, `noise`, `burst`,
    `aspiration` and `voice_bar` in dB from the vowel, and the `ramp` of its onset in seconds.
    """
    seconds, ramp = options.get("seconds", 0.25), options.get("ramp", 0.002)
    onset = BURST + max(vot or 0, 0) / 1000
    end = onset + seconds
    run(f"random_initializeWithSeedUnsafelyButPredictably({seed})")

    def source(tier, start, stop, fade, glide=0):
        grid = call("Create KlattGrid", "word", 0, end + 0.15, 5, 0, 0, 1, 0, 0, 0)
        spacing = formants[2] / 2.5
        for number, hertz in enumerate([*formants, 3.5 * spacing, 4.5 * spacing], 1):
            # The open glottis of aspiration damps the first formant.
            width = 400 if (tier, number) == ("aspiration", 1) else float(50 + 0.035 * hertz)
            call(grid, "Add oral formant frequency point", number, 0, float(hertz))
            call(grid, "Add oral formant bandwidth point", number, 0, width)
        call(grid, "Add pitch point", start, f0)
        call(grid, "Add pitch point", stop, f0 * 2 ** (glide / 12))
        call(grid, "Add frication formant frequency point", 1, 0, BURST_HERTZ[place])
        call(grid, "Add frication formant bandwidth point", 1, 0, 1200)
        call(grid, "Add frication formant amplitude point", 1, 0, 0)
        for name in ("voicing", "aspiration", "frication"):
            call(grid, f"Add {name} amplitude point", 0, 80 if name == tier else -200)
        samples = call(grid, "To Sound").resample(RATE).values[0]
        time = np.arange(len(samples)) / RATE
        samples = samples / samples[(time > start) & (time < stop)].std()
        return samples * np.interp(
            time, [start, start + fade[0], stop - fade[1], stop], [0, 1, 1, 0]
        )

    def gain(name, decibels):
        return 10 ** (options.get(name, decibels) / 20)

    samples = source("voicing", onset, end, (ramp, 0.01), options.get("glide", 0))
    time = np.arange(len(samples)) / RATE
    if vot is not None:
        samples += gain("burst", -12) * source("frication", BURST, BURST + 0.008, (0.0003, 0.007))
    if vot and vot > 12:
        samples += gain("aspiration", -22) * source("aspiration", BURST, onset, (0.005, 0.003))
    if vot and vot < 0:
        lead = time - BURST - vot / 1000
        bar = np.sin(2 * np.pi * f0 * lead) + 0.3 * np.sin(4 * np.pi * f0 * lead)
        samples += gain("voice_bar", -14) * bar * np.clip(lead / ramp, 0, 1) * (time < BURST)
    samples += gain("noise", -50) * np.random.default_rng(seed).standard_normal(len(samples))
    return 0.7 * samples / np.abs(samples).max()


def random_stop(seed):
    """A stop's samples and VOT, in a voice from a man's to a child's."""
    rng = np.random.default_rng(seed)
    size = rng.uniform(1, 1.4)
    vowel = [(300, 2250, 2950), (530, 1800, 2500), (730, 1150, 2450), (330, 900, 2300)][seed % 4]
    vot = int(rng.uniform(*[(-120, -30), (5, 30), (35, 120)][seed % 3]))
    samples = word(
        f0=100 * size**3 * rng.uniform(0.9, 1.2),
        formants=tuple(size * np.array(vowel)),
        vot=vot,
        place=rng.choice(list(BURST_HERTZ)),
        seed=seed,
        ramp=rng.uniform(0.001, 0.012),
        noise=rng.uniform(-60, -35),
        burst=rng.uniform(-18, -4),
        aspiration=rng.uniform(-28, -14),
        voice_bar=rng.uniform(-20, -8),
    )
    return samples, vot


def pulses(periods, heights=1.0):
    """A vowel whose glottal pulses lie so many seconds apart."""
    places = np.round(np.cumsum(periods) * RATE).astype(int)
    source = np.zeros(places[-1] + 1)
    source[places] = heights
    time = np.arange(RATE // 25) / RATE
    ringing = sum(
        gain * np.exp(-np.pi * width * time) * np.sin(2 * np.pi * hertz * time)
        for hertz, width, gain in ((650, 130, 1), (1200, 150, 0.4), (2600, 200, 0.1))
    )
    return 0.3 * np.convolve(source, ringing)[: len(source)]
