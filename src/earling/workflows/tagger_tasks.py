"""The labels that a trained tagger is compared with, for `evaluate` and `annotate` alike."""

from dataclasses import fields
from functools import cache

from earling.core.corpus import Corpus
from earling.core.errors import EarlingError
from earling.corpora.matching import Learned, aligned_tasks, named_tasks
from earling.corpora.named_tiers import tiers_beside
from earling.corpora.tasks import Labelled, Task
from earling.learners.tagger import Tagger
from earling.workflows.loading import Source, load_tasks


def tagger_tasks(
    corpus: Corpus, tagger: Tagger, source: Source, any_labels: bool = False
) -> Labelled:
    """A labelled corpus under the names of the tagger's tasks, and in their classes.

    With `any_labels`, a named tier may only mark the units.
    """
    learned = {
        name: Learned(Task(**{f.name: getattr(own, f.name) for f in fields(Task)}), own.classes)
        for name, own in tagger.tasks.items()
    }
    if not source.tiers:
        return aligned_tasks(corpus, learned)
    beside = cache(lambda: tiers_beside(corpus, source.alignments, source.encoding))
    return named_tasks(corpus, learned, beside, any_labels)


def load_tagger_tasks(source: Source, tagger: Tagger, split: bool = False) -> Labelled:
    """For scoring a tagger."""

    def tasks(corpus: Corpus) -> Labelled:
        if not (labelled := tagger_tasks(corpus, tagger, source)).tasks:
            have = [label for tier in corpus.tiers.values() for label in tier.classes[:8]]
            known = [label for own in tagger.classes.values() for label in own[:8]]
            raise EarlingError(
                f"The labels of {corpus.root} ({', '.join(have)}) are none of the tagger's "
                f"({', '.join(known)}). Name the tier that holds them with --tier."
            )
        return labelled

    return load_tasks(source, split=split, tasks=tasks)
