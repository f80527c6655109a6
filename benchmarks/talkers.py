"""A study with each training talker left out in turn: the way to choose settings.

    python benchmarks/talkers.py STUDY CORPUS [--alignments DIR]

The corpus's test split is never read.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import pandas as pd

from earling.study.resume import ResumeStore
from earling.study.run import run
from earling.study.settings import load_environments, read_study, study_file
from earling.workflows.loading import Source
from earling.workflows.study import StudyCommand


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study")
    parser.add_argument("corpus")
    parser.add_argument("--alignments")
    options = parser.parse_args()
    path = study_file(options.study)
    study = read_study(path)
    environments, source = (
        load_environments(study, path),
        Source(options.corpus, alignments=options.alignments),
    )
    command = StudyCommand(study, environments, source)
    labelled = command.load().where(lambda utterance: utterance.split != "test")
    folds, encoder, corpus = {}, command.encoder(), labelled.corpus
    for talker in corpus.speakers:
        fold = [
            replace(u, split="dev" if u.speaker == talker else "train") for u in corpus.utterances
        ]
        data = replace(labelled, corpus=replace(corpus, utterances=tuple(fold)))
        with tempfile.TemporaryDirectory() as folder:
            store = ResumeStore(Path(folder), overwrite=False)
            tables = run(study, data, encoder, environments, store).tables()
        folds[talker] = 100 * tables["summary"].set_index(["task", "condition", "learner"]).accuracy
    table = pd.DataFrame(folds)
    print(table.assign(mean=table.mean(axis=1)).round(1).to_string())


if __name__ == "__main__":
    main()
