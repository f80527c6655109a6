"""Training a study's heads: Earling beside the same heads, one by one, in plain PyTorch.

    python benchmarks/heads.py CORPUS --alignments DIR [--every 12]

Both train every twelfth of the `paper` study's frozen heads, from the same frames and labels, for
the same steps. Plain PyTorch has all cores, and its inputs are gathered before its clock starts.
"""

import argparse
import time

import numpy as np
import torch
from torch import nn

from earling.core.labels import Labels
from earling.core.parallel import thread_map
from earling.encoders.encoder import Encoder
from earling.encoders.features import corpus_features
from earling.learners import head
from earling.learners.compute import one_thread_each, working_type
from earling.learners.frame_table import FrameTable
from earling.study.conditions.labelling import Labelling
from earling.study.data import study_data
from earling.study.inputs import head_inputs, head_recipe
from earling.study.settings import read_study, study_file
from earling.workflows.loading import Source
from earling.workflows.study import StudyCommand


def plain(
    table: FrameTable, labels: Labels, recipe: head.Recipe, autocast: bool
) -> tuple[float, nn.Module]:
    x = table.around(table.rows(labels), torch.tensor(recipe.offsets)).float()
    y, steps, started = (
        torch.from_numpy(labels.label),
        recipe.steps(len(labels)),
        time.perf_counter(),
    )
    model = nn.Sequential(
        nn.Dropout(recipe.input_dropout),
        nn.Linear(x.shape[1], recipe.hidden[0]),
        nn.ReLU(),
        nn.Dropout(recipe.hidden_dropout),
        nn.Linear(recipe.hidden[0], len(labels.classes)),
    )
    optimiser = torch.optim.AdamW(
        model.parameters(), weight_decay=head.weight_decay(steps * recipe.batch)
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimiser, recipe.learning_rate, steps, pct_start=0.1, cycle_momentum=False
    )
    order = torch.cat([torch.randperm(len(y)) for _ in range(steps * recipe.batch // len(y) + 1)])
    for batch in order.split(recipe.batch)[:steps]:
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            loss = nn.functional.cross_entropy(model(x[batch]), y[batch])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
    return time.perf_counter() - started, model.eval()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus")
    parser.add_argument("--alignments")
    parser.add_argument("--every", type=int, default=12)
    options = parser.parse_args()
    study = read_study(study_file("paper"))
    data = study_data(
        study, StudyCommand(study, {}, Source(options.corpus, alignments=options.alignments)).load()
    )
    study = study.scaled(data.splits["train"].seconds)
    encoder, labelling = Encoder(), Labelling(study, data, {})
    features = corpus_features(data.corpus, encoder, study.frozen_layers)
    trials = [
        t
        for t in study.trials(tuple(data.tasks))
        if t.learner == "frozen" and "@" not in t.condition
    ]
    trials = trials[:: options.every]
    table = head_inputs(study, trials, features, data.splits["train"], encoder, None).table
    jobs = [
        (
            own := labelling.shown(t).labels,
            head_recipe(study, "pretrained", t.task, table.grid, len(own)),
        )
        for t in trials
    ]
    started = time.perf_counter()
    with one_thread_each():
        heads = list(
            thread_map(lambda job: head.frozen(table, *job, np.random.default_rng(0)), jobs)
        )
    ours = time.perf_counter() - started
    truths = [data.truth(trial.task, data.scored[0]) for trial in trials]
    scores = [
        h.posteriors(t.centres).argmax(1) == t.label for h, t in zip(heads, truths, strict=True)
    ]
    print(f"{len(jobs)} heads. Mean accuracy is on {data.scored[0]}.")
    print(f"  {'earling':<28}{ours:6.1f} s  {np.mean([s.mean() for s in scores]):.1%}")
    for autocast in {False, working_type() == torch.bfloat16}:
        taken, accuracy = 0.0, []
        for job, truth in zip(jobs, truths, strict=True):
            seconds, model = plain(table, *job, autocast)
            x = table.around(table.rows(truth.centres), torch.tensor(job[1].offsets)).float()
            accuracy.append(np.mean(model(x).argmax(1).numpy() == truth.label))
            taken += seconds
        name = "plain PyTorch" + ", bf16 autocast" * autocast
        ratio = f"Earling is {taken / ours:.1f}x"
        print(f"  {name:<28}{taken:6.1f} s  {np.mean(accuracy):.1%}  {ratio}")


if __name__ == "__main__":
    main()
