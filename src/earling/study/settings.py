"""A study file, checked in full before any work starts."""

import runpy
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self, get_args

import pydantic
from pydantic import Field, StrictInt

from earling.core.errors import EarlingError
from earling.core.settings import Settings, read_settings
from earling.core.storage import StrPath
from earling.corpora.tasks import ToneCentre, ToneForm
from earling.encoders.arithmetic import Precision
from earling.encoders.encoder import DEFAULT_MODEL
from earling.learners.finetuning.settings import LARGE_HOURS, FinetuningSettings, Share
from earling.study.conditions import Condition, Environment, parse_condition
from earling.study.conditions.names import AT, FAMILIES, WITHHOLDING

BUILT_IN = Path(__file__).with_name("builtin")

ALWAYS_SAVED = ("all", "keep=1")  # the main learner's conditions that become taggers
Task = Literal["tone", "phone"]
MainLearner = Literal["frozen", "finetuned", "robust", "self-trained"]
Learner = Literal[
    MainLearner,
    "robust-oracle",
    "single-frame",
    "exemplar",
    "random-encoder",
    "filterbank-mlp",
    "pitch",
    "majority",
]
Scheduler = Literal["slurm", "local"]
Probe = Literal["memorisation", "categorical", "clustering", "layers", "continua", "talkers"]
Count = Annotated[StrictInt, Field(ge=0)]
Offsets = Annotated[tuple[Annotated[StrictInt, Field(ge=-1000, le=1000)], ...], Field(min_length=1)]
Epochs = Annotated[StrictInt, Field(ge=1, le=1000)]


class EncoderSettings(Settings):
    model: str = DEFAULT_MODEL
    layers: Annotated[tuple[Count, ...], Field(min_length=1)] = (4, 5, 6)
    precision: Precision | None = None
    normalise: bool | None = None  # the audio; by default, as the checkpoint says
    compact: bool | None = None  # features in a few bits; by default, for a large corpus

    def compacts(self, seconds: float) -> bool:
        return seconds > 3600 * LARGE_HOURS if self.compact is None else self.compact


class HeadSettings(Settings):
    """What is left open is chosen for the amount of speech and of labels."""

    dimensions: Annotated[StrictInt, Field(ge=1, le=4096)] | None = None
    hidden: tuple[Annotated[StrictInt, Field(ge=1, le=8192)], ...] | None = None
    dropout: Share | None = None
    learning_rate: Annotated[float, Field(gt=0, le=0.1)] | None = None
    normalise_talkers: bool = True


class ToneSettings(Settings):
    conditions: tuple[str, ...] = ()
    context_ms: Offsets = (-160, -100, -40, 0, 40, 100)
    epochs: Epochs | None = None
    form: ToneForm = "citation"
    centre: ToneCentre = "syllable"


class PhoneSettings(Settings):
    conditions: tuple[str, ...] = ()
    context_ms: Offsets = (-120, -60, -20, 20, 60, 120)
    epochs: Epochs | None = None


class TalkerSettings(Settings):
    utterances: Annotated[StrictInt, Field(ge=1)] | None = None  # that every `talkers=N` shares


class SizeSettings(Settings):
    """Smaller amounts of speech, at which conditions are run too."""

    percents: tuple[Annotated[float, Field(gt=0, le=100)], ...] = ()  # of the training speech
    conditions: tuple[str, ...] | None = None  # by default, all that withhold no speech themselves
    learners: tuple[Learner, ...] = ()  # besides the main one

    @pydantic.field_validator("percents", mode="before")
    @classmethod
    def _as_typed(cls, given: object) -> object:
        listed = given if isinstance(given, list | tuple) else [given]
        return [own.strip(" %") if isinstance(own, str) else own for own in listed]


class ClusterSettings(Settings):
    """What each job asks the scheduler for."""

    gpu: bool = True
    cores: Annotated[StrictInt, Field(ge=1)] = 4
    memory_gb: Annotated[StrictInt, Field(ge=1)] = 16
    minutes: Annotated[StrictInt, Field(ge=3)] = 240  # then it is requeued
    at_once: Annotated[StrictInt, Field(ge=1)] = 8
    sbatch: dict[str, str] = Field(default_factory=dict)  # further options, such as partition


class Trial(NamedTuple):
    task: str
    condition: str
    learner: str
    seed: int


Job = tuple[Trial, ...]  # those that one network serves


class Study(Settings):
    title: str = "Learning from few or wrong labels"
    tasks: Annotated[tuple[Task, ...], Field(min_length=1)] | None = None  # all that a corpus has
    conditions: tuple[str, ...] = ()
    seeds: Annotated[tuple[Count, ...], Field(min_length=1, max_length=100)] = (0,)
    control_seeds: Annotated[StrictInt, Field(ge=1)] | None = None  # of `seeds`; else all
    learner: MainLearner = "frozen"
    compare: dict[Learner, tuple[str, ...]] = Field(default_factory=dict)
    save: dict[Learner, tuple[str, ...]] = Field(default_factory=dict)  # beyond `ALWAYS_SAVED`
    probes: tuple[Probe, ...] = ()
    environments: dict[str, str] = Field(default_factory=dict)
    encoder: EncoderSettings = EncoderSettings()
    head: HeadSettings = HeadSettings()
    finetuning: FinetuningSettings = FinetuningSettings()
    cluster: ClusterSettings = ClusterSettings()
    talkers: TalkerSettings = TalkerSettings()
    sizes: SizeSettings = SizeSettings()
    tone: ToneSettings = ToneSettings()
    phone: PhoneSettings = PhoneSettings()

    @pydantic.model_validator(mode="after")
    def _conditions_exist(self) -> Self:
        named = [*self.conditions, *self.tone.conditions, *self.phone.conditions]
        if not any(self.conditions or self.task(task).conditions for task in self.named_tasks):
            raise ValueError('no condition to run; add conditions = ["all", "keep=1"]')
        for name in (*named, *(name for names in self.compare.values() for name in names)):
            if AT in name:
                raise ValueError(f"{name!r} is no condition; amounts of speech go under [sizes]")
            self.condition(name)
        planned = {trial[1:3] for trial in self.trials(self.named_tasks)}
        for learner, names in self.save.items():
            if unrun := [n for n in names if (self.condition(n).name, learner) not in planned]:
                raise ValueError(f"save: {learner} is not run at {unrun[0]}; add that condition")
        for name in self.sizes.conditions or ():
            if self.condition(name).name not in {condition for condition, _ in planned}:
                raise ValueError(f"sizes: {name} is not among the study's conditions; add it there")
            if self.condition(name).family in WITHHOLDING:
                raise ValueError(f"sizes: {name} sets its own amount of speech; remove it here")
        if unrun := sorted({*self.sizes.learners} - {learner for _, learner in planned}):
            raise ValueError(f"sizes: {unrun[0]} is not run; add it under [compare]")
        if (self.sizes.conditions or self.sizes.learners) and not self.sizes.percents:
            raise ValueError("sizes: add the amounts of speech, as in percents = [5, 25]")
        if "talkers" in self.probes and not self.talker_counts:
            raise ValueError('the talkers probe needs conditions such as "talkers=1", "talkers=4"')
        for name in self.environments:
            if name in ("all", *FAMILIES) or not name.replace("-", "_").isidentifier():
                raise ValueError(f'environments: {name!r} cannot be a name; try "my-noise"')
        return self

    @property
    def named_tasks(self) -> tuple[Task, ...]:
        return self.tasks or ("tone", "phone")

    @property
    def finetunes(self) -> bool:
        return "finetuned" in (self.learner, *self.compare)

    @property
    def frozen_layers(self) -> tuple[int, ...]:
        """The encoder's layers that heads read. None are encoded if no learner reads them."""
        others = {"finetuned", "filterbank-mlp", "pitch", "majority"}
        return () if {self.learner, *self.compare} <= others else self.encoder.layers

    @property
    def talker_counts(self) -> list[int]:
        conditions = {self.condition(t.condition) for t in self.trials(self.named_tasks)}
        return sorted(int(own.value) for own in conditions if own.family == "talkers")

    def scaled(self, seconds: float) -> Self:
        """With the settings that depend on the amount of training speech."""
        large = seconds > 3600 * LARGE_HOURS
        dimensions = self.head.dimensions or (256 if large else 384)
        head = self.head.model_copy(update={"dimensions": dimensions})
        return self.model_copy(update={"finetuning": self.finetuning.scaled(seconds), "head": head})

    def at_precision(self, precision: Precision | None) -> Self:
        """With the command's precision, if it names one, in place of the file's."""
        tables = {"encoder": self.encoder, "finetuning": self.finetuning} if precision else {}
        changed = {k: own.model_copy(update={"precision": precision}) for k, own in tables.items()}
        return self.model_copy(update=changed)

    def task(self, name: str) -> ToneSettings | PhoneSettings:
        return self.tone if name == "tone" else self.phone

    def condition(self, name: str) -> Condition:
        plain, _, size = name.partition(AT)
        own = Condition(plain) if plain in self.environments else parse_condition(plain)
        return replace(own, percent=float(size.removesuffix("%"))) if size else own

    def trials(self, tasks: tuple[str, ...]) -> list[Trial]:
        planned = []
        for task in tasks:
            learners = [(self.learner, (*self.conditions, *self.task(task).conditions))]
            planned += [
                Trial(task, self.condition(name).name, learner, seed)
                for learner, names in (*learners, *self.compare.items())
                if learner != "pitch" or task == "tone"
                for name in names
                for seed in self.seeds[
                    : None if learner in get_args(MainLearner) else self.control_seeds
                ]
            ]
        return list(dict.fromkeys([*planned, *self._at_sizes(planned)]))

    def _at_sizes(self, trials: Sequence[Trial]) -> Iterator[Trial]:
        named = self.sizes.conditions
        # A share that is retained needs `all` at the same size.
        wanted = named and {"all", *(self.condition(name).name for name in named)}
        for percent, trial in product(sorted(self.sizes.percents), trials):
            own = self.condition(trial.condition)
            chosen = trial.condition in wanted if wanted else own.family not in WITHHOLDING
            if chosen and trial.learner in (self.learner, *self.sizes.learners):
                yield trial._replace(condition=replace(own, percent=percent).name)

    def saves(self, trial: Trial) -> bool:
        """Whether its learner becomes a tagger. That is for the first seed only."""
        names = [*ALWAYS_SAVED] if trial.learner == self.learner else []
        names += (n for learner, own in self.save.items() if learner == trial.learner for n in own)
        wanted = trial.condition in (self.condition(name).name for name in names)
        return wanted and trial.seed == self.seeds[0]

    def jobs(self, tasks: tuple[str, ...]) -> list[Job]:
        """Under any condition but `all`, one task's labels would tell of the other's."""
        together: dict[object, list[Trial]] = {}
        for trial in self.trials(tasks):
            clean = self.condition(trial.condition).family == "all"
            joint = self.finetuning.joint and clean and trial.learner == "finetuned"
            together.setdefault(trial[1:] if joint else trial, []).append(trial)
        return list(map(tuple, together.values()))


def study_file(study: StrPath) -> Path:
    """A built-in study by its name, or the user's file."""
    built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}
    if Path(study).is_file():
        return Path(study)
    if str(study).lower() in built_in:
        return built_in[str(study).lower()]
    raise EarlingError(f"{study} is neither a file nor a built-in study: {', '.join(built_in)}")


def read_study(path: Path, encoding: str | None = None) -> Study:
    study = read_settings(path, Study, encoding)
    if (beside := path.parent / study.encoder.model).is_dir():
        encoder = study.encoder.model_copy(update={"model": str(beside)})
        return study.model_copy(update={"encoder": encoder})
    return study


def load_environments(study: Study, path: Path) -> Mapping[str, Environment]:
    """The user's own functions, named as `file.py:function` from the study file's folder."""
    functions: dict[str, Any] = {}
    for name, place in study.environments.items():
        file, _, function = place.rpartition(":")
        if not (path.parent / file).is_file():
            raise EarlingError(
                f'{path}: environments.{name} names no file; write it as "noise.py:my_function"'
            )
        functions[name] = runpy.run_path(str(path.parent / file)).get(function)
        if not callable(functions[name]):
            raise EarlingError(f"{path}: environments.{name}: {file} has no function {function}")
    return functions
