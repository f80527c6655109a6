"""Earling on a machine that is not like this one."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import earling
from earling.corpora.files import name_key, safe_name

PACKAGE = Path(earling.__file__).parent
UNIX_ONLY = re.compile(
    r"os\.(sched_|fork|symlink|link\(|gete?uid|killpg|posix_|sysconf|uname|getloadavg)"
    r"|import (fcntl|resource|pwd|termios)\b|symlink_to|[\"'](fork|/tmp|/proc|/dev)\b|SIG(KILL|USR)"
)


def test_what_only_unix_has_is_used_only_after_asking():
    for file in PACKAGE.rglob("*.py"):
        text = file.read_text("utf-8")
        assert not UNIX_ONLY.search(text) or re.search(r"sys\.platform|hasattr\(", text), file


def test_no_id_becomes_the_name_of_a_windows_device():
    names = ["con", "AUX.2", "com1", "cone", "a.nul", "a:b?"]
    assert list(map(safe_name, names)) == ["con_", "AUX_.2", "com1_", "cone", "a.nul", "a_b_"]
    assert [name_key(safe_name(name)) for name in names] == list(map(name_key, names))


def test_text_is_never_left_to_the_locale(tmp_path):
    """Windows would write Chinese in its own code page, or fail to."""
    shutil.copytree(Path(__file__).parents[1] / "switch" / "runs" / "metalab", tmp_path / "run")
    code = (
        "import earling, earling.runs, warnings; "
        "warnings.filterwarnings('error', category=EncodingWarning, module='earling'); "
        "earling.runs.save_run(earling.load_run('run'), 'copy'); earling.write_report('copy'); "
        "earling.study_text('quick'); earling.switch_design()"
    )
    words = [sys.executable, "-X", "warn_default_encoding", "-c", code]
    done = subprocess.run(words, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_kernels_compile_where_neither_the_install_nor_the_home_can_be_written(tmp_path):
    copy = tmp_path / "earling"
    shutil.copytree(PACKAGE / "core", copy / "core", ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(PACKAGE / "__init__.py", copy)
    (copy / "kernel.py").write_text("import numba\n@numba.njit(cache=True)\ndef one(): return 1")
    # Files in the folders' places, since permissions do not stop root.
    for blocked in (copy / "__pycache__", copy / "core" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path / "home"))
    environment = {**os.environ, **homes, "NUMBA_CACHE_DIR": ""}
    words = [sys.executable, "-c", "from earling.kernel import one; print(one())"]
    done = subprocess.run(words, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.stdout == "1\n", done.stderr


def test_every_public_function_is_typed_and_documented():
    functions = [getattr(earling, name) for name in dir(earling)]
    for function in filter(inspect.isfunction, functions):
        signature = inspect.signature(function)
        types = [parameter.annotation for parameter in signature.parameters.values()]
        assert function.__doc__, function
        assert signature.empty not in (*types, signature.return_annotation), function
