"""A place for numba's compiled kernels, even where nothing usual can be written."""

import atexit
import os
import shutil
import tempfile
from pathlib import Path


def find_kernel_cache() -> None:
    """numba tries the install folder, then the user's cache, and then raises. Call it first."""
    if not os.environ.get("NUMBA_CACHE_DIR") and not _writable(kernel_folder()):
        os.environ["NUMBA_CACHE_DIR"] = folder = tempfile.mkdtemp(prefix="earling-")
        atexit.register(shutil.rmtree, folder, ignore_errors=True)


def kernel_folder() -> Path:
    """Beside the compiled kernels: for what belongs to this machine, and not to a `--cache`."""
    if named := os.environ.get("NUMBA_CACHE_DIR"):
        return Path(named)
    if _writable(installed := Path(__file__).with_name("__pycache__")):
        return installed
    import platformdirs

    return platformdirs.user_cache_path("numba")


def _writable(folder: Path) -> bool:
    # os.access ignores Windows' permissions, and there tempfile tries again for ever.
    try:
        folder.mkdir(parents=True, exist_ok=True)
        (probe := folder / f"probe-{os.urandom(8).hex()}").touch()
        probe.unlink()
    except OSError:
        return False
    return True
