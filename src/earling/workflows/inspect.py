"""`earling inspect`."""

from dataclasses import asdict
from typing import Any, Unpack

from earling.core.corpus import SPLITS, require_usable
from earling.core.storage import StrPath
from earling.corpora.tasks import CITATION, build_tasks
from earling.workflows.loading import CorpusOptions, Source, load_recordings, with_labels


def inspect_corpus(
    corpus: StrPath,
    *,
    alignments: StrPath | None = None,
    **options: Unpack[CorpusOptions],
) -> dict[str, Any]:
    """What a folder holds and what would be skipped, as `earling inspect --json` prints it.

    Only headers are read. `classes` counts each task's labels, given `alignments`.
    """
    found = load_recordings(source := Source(corpus, alignments=alignments, **options), split=True)
    if alignments:
        found = require_usable(with_labels(found, source))
    elif any(utterance.text for utterance in found.utterances):
        found = found.skipping({u.id: "no transcript" for u in found.utterances if not u.text})
    splits = {split: [u for u in found.utterances if u.split == split] for split in SPLITS}
    return {
        "utterances": len(found.utterances),
        "speakers": len(found.speakers),
        "seconds": round(found.seconds, 3),
        "transcribed": sum(utterance.text is not None for utterance in found.utterances),
        "splits": {
            split: {
                "utterances": len(own),
                "speakers": sorted({utterance.speaker for utterance in own}),
                "seconds": round(sum(utterance.seconds for utterance in own), 3),
            }
            for split, own in splits.items()
            if own
        },
        "classes": {
            task: tier.counts()
            for task, tier in build_tasks(found, tones=CITATION).corpus.tiers.items()
        },
        "skipped": [asdict(entry) for entry in found.skipped],
    }
