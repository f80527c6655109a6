"""Digests of all that decides a study's figures, so stopped work is resumed only if it fits."""

from collections.abc import Mapping
from importlib.metadata import version

from earling.core.storage import digest
from earling.corpora.tasks import Labelled
from earling.encoders.encoder import Encoder
from earling.learners.compute import working_type
from earling.study.conditions import Environment
from earling.study.conditions.labelling import Labelling
from earling.study.settings import Study


def of_inputs(
    study: Study, data: Labelled, encoder: Encoder, environments: Mapping[str, Environment]
) -> dict[str, str]:
    # A cluster's settings may be put right halfway, and a title changes no figure.
    settings = study.model_dump(mode="json", exclude={"cluster", "title"})
    finetuning = study.finetunes and study.finetuning.route(encoder)
    return {
        "settings": digest(settings, encoder.checkpoint.revision, version("earling")),
        "precisions": digest(encoder.key, str(working_type()), finetuning),
        "labels": digest(of_labels(data), _of_conditions(study, data, environments)),
        "talkers": digest([(u.speaker, u.split) for u in data.corpus.utterances]),
    }


def of_labels(data: Labelled) -> str:
    tiers = (data.truth(task, split) for task in data.tasks for split in data.splits)
    return digest(
        [digest(list(t.rows), t.classes, t.centre.tolist(), t.label.tolist()) for t in tiers]
    )


def _of_conditions(study: Study, data: Labelled, environments: Mapping[str, Environment]) -> str:
    """Of the user's own functions. It also tries the other conditions that can fail on a corpus."""
    labelling, found = Labelling(study, data, environments), []
    for trial in {trial[:2]: trial for trial in study.trials(tuple(data.tasks))}.values():
        if study.condition(trial.condition).family in ("keep", "talkers", *environments):
            labels = labelling.shown(trial).labels
            found.append(digest(labels.time.tolist(), labels.label.tolist()))
    return digest(found)
