"""The tasks and splits that a study uses, checked before any long work."""

from earling.core.corpus import describe_skipped, require_usable
from earling.core.errors import EarlingError
from earling.core.labels import MOST_CLASSES
from earling.core.progress import notice, notice_once
from earling.corpora.tasks import Labelled
from earling.study.settings import Study


def study_data(study: Study, labelled: Labelled) -> Labelled:
    outside = "it is in none of the train, dev and test folders"
    corpus = labelled.corpus.skipping(
        {u.id: outside for u in labelled.corpus.utterances if not u.split}
    )
    tasks = [task for task in study.named_tasks if study.conditions or study.task(task).conditions]
    if "tone" in tasks and "tone" not in labelled.tasks:
        if study.tasks or tasks == ["tone"]:
            raise EarlingError(
                "The study's tone task needs tones, which these alignments lack. They come from a "
                "tier named tones, or from phones that carry them, such as ang3."
            )
        notice("These alignments have no tones, so only the phone task runs.")
        tasks.remove("tone")
    data = Labelled(require_usable(corpus), labelled.tasks).renamed({task: task for task in tasks})
    if "tone" in tasks and study.tone.form == "surface" and not data.tone_form:
        raise EarlingError(
            'form = "surface" needs Mandarin syllables, or a surface_tones tier beside the tones. '
            "These alignments have one form of tones; remove that setting to learn that one."
        )
    if "train" not in data.splits or not data.scored:
        raise EarlingError(
            "A study needs recordings to train on and others to score, but all that are usable "
            f"in {corpus.root} ({len(corpus.utterances)}) fall in {' and '.join(data.splits)}. Add "
            "more, or sort them into train and test folders.\n"
            f"{describe_skipped(corpus.skipped)}".rstrip()
        )
    for task in data.tasks:
        _check(data, task)
    if 0 < (most := max(study.sizes.percents, default=0)) <= 1:
        notice_once(f"[sizes] percents are out of 100, so the largest is {most:g}% of the speech.")
    return data


def _check(data: Labelled, task: str) -> None:
    if empty := [split for split in data.splits if not len(data.truth(task, split))]:
        raise EarlingError(f"The {empty[0]} split has no {task} labels; check its alignments")
    if not 2 <= (classes := len(data.corpus.tiers[task].classes)) <= MOST_CLASSES:
        raise EarlingError(
            f"The {task} task needs from 2 to {MOST_CLASSES} classes, and the alignments have "
            f"{classes}. Is the right tier named {task}s?"
        )
