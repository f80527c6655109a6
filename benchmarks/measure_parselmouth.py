"""The script that a phonetician would write: Praat's default pitch and formants at given times.

python benchmarks/measure_parselmouth.py POINTS.csv OUT.csv
"""

import csv
import sys
from itertools import groupby
from pathlib import Path

import parselmouth
import soundfile

with Path(sys.argv[1]).open() as points, Path(sys.argv[2]).open("w", newline="") as out:
    table = csv.writer(out)
    table.writerow(["utterance", "start", "time", "f0_hz", "f1", "f2", "f3"])
    for file, rows in groupby(csv.DictReader(points), lambda row: row["file"]):
        sound = parselmouth.Sound(*soundfile.read(file))
        pitch, formant = sound.to_pitch(), sound.to_formant_burg()
        for row in rows:
            time = float(row["time"])
            hertz = [formant.get_value_at_time(number, time) for number in (1, 2, 3)]
            table.writerow(
                [row["utterance"], row["start"], time, pitch.get_value_at_time(time), *hertz]
            )
