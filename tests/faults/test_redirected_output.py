"""Windows gives redirected output a code page, which this plays with PYTHONIOENCODING."""

import os
import subprocess
import sys

import numpy as np
import pytest
import soundfile

from earling.workflows.study import study_text
from earling.workflows.switch import switch_design


def redirected(*words):
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    command = [sys.executable, "-m", "earling", *map(str, words)]
    return subprocess.run(command, env=environment, capture_output=True)


def test_chinese_in_results_and_errors_is_written_as_utf_8(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(8000), 16_000)
    (tmp_path / "妈妈.wav").touch()
    done = redirected("inspect", tmp_path)
    assert done.returncode == 0, done.stderr
    assert "妈妈.wav" in done.stdout.decode("utf-8")
    assert "没有" in redirected("inspect", tmp_path / "没有").stderr.decode("utf-8")


@pytest.mark.parametrize("command", ["study", "switch"])
def test_a_redirected_study_or_design_is_the_file_itself(tmp_path, command):
    study = tmp_path / "mine.toml"
    study.write_text('title = "Tōnes 声调"\n', "utf-8")
    words, expected = (
        (["study", study], study_text(study))
        if command == "study"
        else (["switch", "design"], switch_design())
    )
    assert redirected(*words).stdout.decode("utf-8").splitlines() == expected.splitlines()
