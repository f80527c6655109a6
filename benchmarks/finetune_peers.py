"""One contender of finetune.py. It prints what it measured as JSON."""

import json
import resource
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import torch

from earling.core import audio
from earling.core.labels import Labels, Points
from earling.corpora import read_corpus
from earling.learners.compute import working_type

CLASSES, LABEL_TICKS = 66, 250_000
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
NO_NOISE = dict.fromkeys(
    ("hidden_dropout", "attention_dropout", "activation_dropout", "feat_proj_dropout", "layerdrop"),
    0,
)


def now() -> float:
    if DEVICE == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def earling(model: str, folder: Path, layers: tuple[int, int], batch: float) -> dict[str, object]:
    from earling.encoders.encoder import Encoder
    from earling.learners.finetuning.batches import batches
    from earling.learners.finetuning.frozen_layers import FrozenLayers, encode_frozen_layers
    from earling.learners.finetuning.learner import Finetuning
    from earling.learners.finetuning.settings import FinetuningSettings

    corpus, encoder, times = read_corpus(folder), Encoder(model), []
    noise = dict.fromkeys(("time_mask", "channel_mask", "layerdrop", "activation_dropout"), 0)
    plain = {"speeds": [1], "context_ms": [0], "head_only": 0, "learning_rate": 1e-5, **noise}
    plan = FinetuningSettings(layers=layers, batch_seconds=batch, updates=10**6, **plain)
    frozen = FrozenLayers(encoder, layers[0], 1)
    list(frozen.encode([("", np.ones(8000, np.float32))], [frozen.layer]))  # compiles, if need be
    started = now()
    below = encode_frozen_layers(corpus, encoder, plan, folder.with_name("cache"))
    encoding = now() - started
    points = Points.of(
        {u.id: np.arange(LABEL_TICKS, u.end, LABEL_TICKS) for u in corpus.utterances}
    )
    shown = np.random.default_rng(0).integers(CLASSES, size=len(points))
    labels = {"": Labels(points.rows, points.time, shown, ("",) * CLASSES)}
    learner, count = (
        Finetuning(encoder.checkpoint, below, labels, plan, 0, plan.route(encoder)),
        round(corpus.seconds / batch),
    )

    untimed = count if DEVICE == "cuda" else 1

    def clock(_: float) -> None:
        times.append(now())
        if len(times) > count + untimed:
            raise TimeoutError

    try:
        learner.run(advance=clock)
    except TimeoutError:
        timed = islice(
            batches(below.examples(labels[""]), plan.scaled(1), 0), untimed, count + untimed
        )
    heard = sum(example.seconds for own in timed for example in own)
    name = f"Earling, {learner.network.backend.precision}"
    return {
        "name": name,
        "heard": heard,
        "seconds": times[-1] - times[untimed],
        "encoding": encoding,
    }


def peer(
    model: str, folder: Path, layers: tuple[int, int], batch: float, best: bool
) -> dict[str, object]:
    import transformers

    settings = {"num_hidden_layers": layers[1], "apply_spec_augment": False, **NO_NOISE}
    network = transformers.Wav2Vec2Model.from_pretrained(model, **settings).to(DEVICE).train()
    network.freeze_feature_encoder()
    if layers[0]:
        network.requires_grad_(False).encoder.layers[layers[0] - 1 :].requires_grad_(True)
    head = torch.nn.Linear(network.config.hidden_size, CLASSES).to(DEVICE)
    trained = [p for p in (*network.parameters(), *head.parameters()) if p.requires_grad]
    optimiser = torch.optim.AdamW(trained, 1e-5, fused=True)
    corpus = read_corpus(folder)
    waveforms = [torch.from_numpy(audio.read_utterance(u)) for u in corpus.utterances]
    order = (
        np.argsort(list(map(len, waveforms)))
        if best
        else np.random.default_rng(0).permutation(len(waveforms))
    )
    groups = np.array_split(order, round(corpus.seconds / batch))
    halved = best and (DEVICE == "cuda" or working_type() == torch.bfloat16)
    untimed = groups if DEVICE == "cuda" else groups[:1]
    for number, group in enumerate([*untimed, *groups]):
        if number == len(untimed):
            started = now()
        x = torch.nn.utils.rnn.pad_sequence([waveforms[n] for n in group], batch_first=True)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=halved):
            logits = head(network(x.to(DEVICE)).last_hidden_state[:, 12::12]).flatten(0, 1)
        shown = torch.randint(CLASSES, logits.shape[:1], device=DEVICE)
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits.float(), shown).backward()
        optimiser.step()
    kind, order = "bfloat16" if halved else "float32", "sorted" if best else "shuffled"
    name = f"transformers, {kind}, {order} batches"
    return {"name": name, "heard": corpus.seconds, "seconds": now() - started}


def save_large(folder: str) -> None:
    import transformers

    sizes = {"hidden_size": 1024, "intermediate_size": 4096, "num_attention_heads": 16}
    config = transformers.Wav2Vec2Config(num_hidden_layers=24, **sizes)
    transformers.Wav2Vec2Model(config).save_pretrained(folder)


def main(name: str, model: str, *more: str) -> None:
    if name == "large":
        return save_large(model)
    job = model, Path(more[0]), (int(more[1]), int(more[2])), float(more[3])
    found = earling(*job) if name == "earling" else peer(*job, best=name == "best")
    in_memory = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak = torch.cuda.max_memory_allocated() if DEVICE == "cuda" else in_memory
    print(json.dumps({**found, "bytes": peak}))


if __name__ == "__main__":
    main(*sys.argv[1:])
