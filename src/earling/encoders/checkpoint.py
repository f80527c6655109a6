"""A pretrained model's settings and weights, from a folder or the Hugging Face hub."""

import json
import re
import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import safetensors

from earling.core.errors import EarlingError
from earling.core.progress import notice, notice_once
from earling.core.seeds import generator
from earling.core.storage import StrPath, digest, file_digest, write_text
from earling.encoders.backend import Weights

CONFIG, PREPROCESSOR = "config.json", "preprocessor_config.json"
PROCESSOR = "processor_config.json"  # transformers 5 may save the preprocessor's settings in this
WEIGHT_FILES = (
    "model.safetensors",
    "model.safetensors.index.json",
    "pytorch_model.bin",
    "pytorch_model.bin.index.json",
)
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
        self._files = _weight_files(folder)
        if not self._files:
            raise EarlingError(f"{model} needs {CONFIG} and one of {', '.join(WEIGHT_FILES)}")
        if missing := [file.name for file in self._files if not file.is_file()]:
            raise EarlingError(f"{model} lacks part of its weights: {', '.join(missing)}")
        self.config = _read_json(folder / CONFIG)
        self.preprocessor = _preprocessor(folder)
        self.revision = folder.name
        if local:
            weights = list(map(file_digest, self._files))
            # A tagger that was trained without the processor's settings needs the same input.
            if revision == digest(self.config, {}, *weights):
                self.preprocessor = {}
            self.revision = digest(self.config, self.preprocessor, *weights)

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
        readers: dict[str, Callable[[], Any]] = {}
        for file in self._files:
            try:
                readers |= _open(file)
            except Exception as error:  # a damaged pickle raises errors of many kinds
                raise EarlingError(f"{file} is damaged ({error}); download it again") from error
        return {_plain_name(name): reader for name, reader in readers.items()}


class Untrained(Checkpoint):
    """The same architecture before any training: random weights at their usual scales."""

    def __init__(self, base: Checkpoint) -> None:
        vars(self).update(vars(base))
        self.revision = digest("untrained", self.config, self.preprocessor)

    @classmethod
    def of(cls, config: Mapping[str, Any]) -> Self:
        """From its settings alone."""
        own = cls.__new__(cls)
        own.name, own.config, own.preprocessor = "untrained", dict(config), {}
        return own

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


def _weight_files(folder: Path) -> list[Path]:
    """One file, or the shards that an index lists, some of which may be missing."""
    names = (name for name in WEIGHT_FILES if (folder / CONFIG).is_file())
    choices = [_shards(folder / name) for name in names if (folder / name).is_file()]
    return max(choices, key=_all_there, default=[])


def _shards(file: Path) -> list[Path]:
    if file.suffix != ".json":
        return [file]
    shards = _read_json(file).get("weight_map")
    if not isinstance(shards, dict) or any(Path(str(n)).name != n for n in shards.values()):
        raise EarlingError(f"{file} needs a weight_map that names files in its own folder")
    return [file.parent / name for name in sorted(set(shards.values()))]


def _all_there(files: list[Path]) -> bool:
    return bool(files) and all(file.is_file() for file in files)


def _preprocessor(folder: Path) -> dict[str, Any]:
    if (folder / PREPROCESSOR).exists():
        return _read_json(folder / PREPROCESSOR)
    processor = _read_json(folder / PROCESSOR) if (folder / PROCESSOR).exists() else {}
    return dict(processor.get("feature_extractor") or processor.get("audio_processor") or {})


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise EarlingError(f"{path} is not valid JSON: {error}") from error


def _from_hub(name: str, revision: str | None) -> Path:
    """The copy on disk if there is one, so that results stay put and no network is needed."""
    wanted = "it"
    try:
        folder = _on_disk(name, revision) or _download(name, revision)
        wanted = f"its {PREPROCESSOR}, which says how to scale the audio"
        _complete_settings(name, folder)
    except Exception as error:  # the hub's client has errors of its own, httpx's and the system's
        cause = str(error).strip().partition("\n")[0]
        raise EarlingError(
            f"{name} is not a folder, and the Hugging Face hub did not provide {wanted} ({cause}). "
            "Check the name and the connection, or give a folder that holds the checkpoint."
        ) from error
    return folder


def _on_disk(name: str, revision: str | None) -> Path | None:
    from huggingface_hub import constants, try_to_load_from_cache
    from huggingface_hub.file_download import repo_folder_name

    known = try_to_load_from_cache(name, CONFIG, revision=revision)
    if isinstance(known, str):
        return Path(known).parent if _all_there(_weight_files(Path(known).parent)) else None
    if revision:
        return None
    # A tagger fetches its own commit, which leaves the cache with no record of the main branch.
    home = Path(constants.HF_HUB_CACHE, repo_folder_name(repo_id=name, repo_type="model"))
    branches = {ref.read_text("utf-8") for ref in home.glob("refs/**/*") if ref.is_file()}
    for folder in sorted(home.glob("snapshots/*"), key=lambda own: own.stat().st_mtime):
        if folder.name not in branches and _all_there(_weight_files(folder)):
            notice_once(f"Using the copy of {name} on this machine, at revision {folder.name[:10]}")
            return folder
    return None


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import snapshot_download

    notice(f"Downloading {name}; later runs reuse it")
    settings = [CONFIG, PREPROCESSOR, PROCESSOR]
    folder = Path(snapshot_download(name, revision=revision, allow_patterns=settings))
    fetch = partial(snapshot_download, name, revision=folder.name)
    for file in WEIGHT_FILES:
        if not _weight_files(folder):
            fetch(allow_patterns=[file])
    if missing := [file.name for file in _weight_files(folder) if not file.is_file()]:
        fetch(allow_patterns=missing)
    return folder


def _complete_settings(name: str, folder: Path) -> None:
    """Other programs often fetch a model without its preprocessor, which decides the numbers."""
    from huggingface_hub import HfApi, hf_hub_download

    absent = folder.parents[1] / ".no_exist" / folder.name  # the cache's list of absent files
    for file in (PREPROCESSOR, PROCESSOR):
        if _preprocessor(folder) or (folder / file).exists() or (absent / file).exists():
            continue
        # A mirror's refusal of a file does not say that the model lacks it, but its list does.
        if file in HfApi().list_repo_files(name, revision=folder.name):
            hf_hub_download(name, file, revision=folder.name)
        else:
            with suppress(OSError):
                write_text(absent / file, "")
