"""A pretrained model's settings and weights, from a folder or the Hugging Face hub."""

import json
import re
import zlib
from collections.abc import Callable, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import safetensors

from earling.core.errors import EarlingError
from earling.core.progress import notice
from earling.core.seeds import generator
from earling.core.storage import StrPath, digest, file_digest
from earling.encoders.backend import Weights

CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"
WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")
# A checkpoint saved with a head keeps the encoder under a prefix.
_PREFIX = re.compile(r"^(wav2vec2|hubert|wavlm|model)\.")
_WEIGHT_NORM = {
    "parametrizations.weight.original0": "weight_g",
    "parametrizations.weight.original1": "weight_v",
}


class Checkpoint:
    def __init__(self, model: StrPath, revision: str | None = None) -> None:
        """`revision` picks a commit on the hub. A folder has only the one that it holds."""
        self.name = str(model)
        local = Path(model).is_dir()
        self.source = str(Path(model).resolve()) if local else self.name  # from anywhere
        folder = Path(model) if local else _from_hub(self.name, revision)
        file = _weight_file(folder)
        if file is None:
            raise EarlingError(f"{model} needs {CONFIG} and one of {', '.join(WEIGHT_FILES)}")
        self._file = file
        self.config = _read_json(folder / CONFIG)
        preprocessor = folder / PREPROCESSOR
        self.preprocessor = _read_json(preprocessor) if preprocessor.exists() else {}
        self.revision = (
            digest(self.config, self.preprocessor, file_digest(file)) if local else folder.name
        )

    def weight(self, name: str, *shape: int) -> Weights:
        """A weight of exactly this shape: the kernels check no bounds."""
        if name not in self._readers:
            raise EarlingError(f"{self.name} has no weight {name}; is it the whole checkpoint?")
        weight = np.ascontiguousarray(self._readers[name](), np.float32)
        if weight.shape != shape:
            raise EarlingError(
                f"{self.name}: {name} has shape {weight.shape}, but {CONFIG} calls for {shape}"
            )
        return weight

    def has(self, name: str) -> bool:
        return name in self._readers

    @cached_property
    def _readers(self) -> Mapping[str, Callable[[], Any]]:
        try:
            readers = _open(self._file)
        except Exception as error:  # a damaged pickle raises errors of many kinds
            raise EarlingError(f"{self._file} is damaged ({error}); download it again") from error
        return {_plain_name(name): reader for name, reader in readers.items()}


class Untrained(Checkpoint):
    """The same architecture before any training: random weights at their usual scales."""

    def __init__(self, base: Checkpoint) -> None:
        vars(self).update(vars(base))
        self.revision = digest("untrained", self.config, self.preprocessor)

    def weight(self, name: str, *shape: int) -> Weights:
        if name.endswith("bias"):
            return np.zeros(shape, np.float32)
        if len(shape) == 1 or name.endswith("weight_g"):
            return np.ones(shape, np.float32)
        spread = (2 / (shape[1] * shape[2])) ** 0.5 if len(shape) == 3 else 0.02
        return spread * generator(0, "untrained", name).standard_normal(shape, np.float32)


class Finetuned(Checkpoint):
    """A checkpoint in which some weights have learned, and which ends at the last that did."""

    def __init__(self, base: Checkpoint, weights: Mapping[str, Weights], depth: int) -> None:
        vars(self).update(vars(base))
        self.config = {**base.config, "finetuned_depth": depth}
        self._readers = {**base._readers, **{name: own.copy for name, own in weights.items()}}
        sums = {name: zlib.crc32(np.ascontiguousarray(own).data) for name, own in weights.items()}
        self.revision = digest(base.revision, depth, sums)


def _plain_name(name: str) -> str:
    for new, old in _WEIGHT_NORM.items():
        name = name.replace(new, old)
    return _PREFIX.sub("", name)


def _open(file: Path) -> dict[str, Callable[[], Any]]:
    if file.suffix == ".safetensors":
        arrays: Any = safetensors.safe_open(file, "np")
        names = arrays.keys()
        if all(arrays.get_slice(name).get_dtype() != "BF16" for name in names):
            return {name: partial(_read_array, file, name) for name in names}
    import torch  # NumPy has no bfloat16, and reads no .bin
    from safetensors.torch import load_file

    tensors = (
        load_file(file) if file.suffix != ".bin" else torch.load(file, "cpu", weights_only=True)
    )
    return {name: partial(lambda t: t.float().numpy(), tensor) for name, tensor in tensors.items()}


def _read_array(file: Path, name: str) -> Any:
    """Opened anew each time: a mapping that stayed would hold the whole file in memory."""
    with safetensors.safe_open(file, "np") as arrays:
        return arrays.get_tensor(name)


def _weight_file(folder: Path) -> Path | None:
    files = (folder / name for name in WEIGHT_FILES if (folder / CONFIG).is_file())
    return next((file for file in files if file.is_file()), None)


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise EarlingError(f"{path} is not valid JSON: {error}") from error


def _from_hub(name: str, revision: str | None) -> Path:
    """The copy on disk if there is one, so that results stay put and no network is needed."""
    from huggingface_hub import snapshot_download, try_to_load_from_cache

    try:
        known = try_to_load_from_cache(name, CONFIG, revision=revision)
        if isinstance(known, str) and _weight_file(Path(known).parent):
            return Path(known).parent
        notice(f"Downloading {name}; later runs reuse it")
        # The weights come last, so a folder that has them is whole.
        settings = [CONFIG, PREPROCESSOR]
        folder = Path(snapshot_download(name, revision=revision, allow_patterns=settings))
        for file in WEIGHT_FILES:
            if not _weight_file(folder):
                snapshot_download(name, revision=folder.name, allow_patterns=[file])
    except Exception as error:  # the hub's client has errors of its own, httpx's and the system's
        cause = str(error).strip().partition("\n")[0]
        raise EarlingError(
            f"{name} is not a folder, and the Hugging Face hub did not provide it ({cause}). "
            "Check the name and the connection, or give a folder that holds the checkpoint."
        ) from error
    return folder
