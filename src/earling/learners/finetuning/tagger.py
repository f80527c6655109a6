"""A fine-tuned network as a Tagger, and `train --finetune`."""

from dataclasses import replace
from tempfile import TemporaryDirectory

import numpy as np

from earling.core.corpus import require_usable
from earling.core.errors import EarlingError
from earling.core.labels import Labels
from earling.core.progress import progress
from earling.core.storage import StrPath
from earling.corpora.same_audio import linked
from earling.corpora.tasks import Labelled
from earling.encoders.encoder import Encoder
from earling.encoders.features import corpus_features
from earling.learners import calibration, folds
from earling.learners.compute import one_thread_each
from earling.learners.finetuning.frozen_layers import FrozenLayers, encode_frozen_layers
from earling.learners.finetuning.learner import Finetuning
from earling.learners.finetuning.network import Network
from earling.learners.finetuning.settings import FinetuningSettings
from earling.learners.inference import blended
from earling.learners.inputs import InputSettings, build_inputs
from earling.learners.segmenter_training import SAMPLE_SECONDS, train_segmenter
from earling.learners.tagger import LABELLER, SEGMENTER, EncoderChoice, Tagger, TaskModel
from earling.learners.tagger_scores import answer, held_out
from earling.learners.tagger_training import TrainedTagger

FOLDS = 10  # one is held out; a network takes too long to train once for each


def as_tagger(
    network: Network, encoder: Encoder, depth: int, training: Labelled, seed: int
) -> Tagger:
    """Its labellers are the network's heads. Its segmenters learn here, on the network's frames."""
    weights, offsets = network.encoder_weights(), tuple(network.offsets.tolist())
    choice, sample = (
        EncoderChoice.of(encoder, [depth], "finetuned"),
        training.sample(SAMPLE_SECONDS),
    )
    settings, tasks = InputSettings(None, 0, max(map(abs, offsets))), {}
    networks: dict[tuple[str, str], list[np.ndarray]] = {}
    with TemporaryDirectory() as cache:  # no later command could use these features
        features = corpus_features(
            sample.corpus, choice.made_from(encoder, weights), [depth], cache
        )
        chunks, seconds = sample.corpus.utterances, sample.corpus.seconds
        inputs = build_inputs(features, choice, chunks, settings, cache, nonspeech_for=seconds)
    mean, scale = inputs.weights["mean"], inputs.weights["projection"].diagonal()
    for name, task in training.tasks.items():
        weight, bias = network.head_weights(name)
        # The head read raw frames, and a tagger's networks read standardised ones.
        networks[name, LABELLER] = [
            weight / np.tile(scale, len(offsets)),
            bias + weight @ np.tile(mean, len(offsets)),
        ]
        with one_thread_each():
            networks[name, SEGMENTER] = train_segmenter(inputs, sample, name, offsets, seed)
        classes = training.corpus.tiers[name].classes
        tasks[name] = TaskModel(
            temperature=1, classes=classes, offsets=offsets, reading=(50,), **vars(task)
        )
    inputs = replace(inputs, talkers=tuple(training.corpus.speakers))
    return replace(inputs.tagger(tasks, networks), encoder_weights=weights)


def finetune_tagger(
    labelled: Labelled,
    encoder: Encoder,
    settings: FinetuningSettings,
    cache: StrPath | None,
    seed: int,
) -> TrainedTagger:
    """One network for all the tasks. Some speech is held out, to score and calibrate it."""
    frozen = FrozenLayers(encoder, settings.layers[0], speed=1)
    features = corpus_features(labelled.corpus, frozen, [frozen.layer], cache)
    labelled = replace(labelled, corpus=(corpus := require_usable(features.corpus)))
    kind, held = _held_out(labelled, seed)
    training = labelled.where(lambda utterance: utterance.id not in held)
    unseen = labelled.where(lambda utterance: utterance.id in held)
    if not all(len(tier) for part in (training, unseen) for tier in part.corpus.tiers.values()):
        raise EarlingError("Fine-tuning needs each tier's labels in more recordings than these")
    settings = settings.scaled(training.corpus.seconds)
    labels = {
        task: Labels(tier.rows, tier.centre, tier.label, tier.classes)
        for task, tier in training.corpus.tiers.items()
    }
    marked = tuple(replace(u, split="dev" if u.id in held else "train") for u in corpus.utterances)
    below = encode_frozen_layers(replace(corpus, utterances=marked), encoder, settings, cache)
    learner = Finetuning(encoder.checkpoint, below, labels, settings, seed, settings.route(encoder))
    with progress("Fine-tuning", 1) as advance:
        learner.run(advance=advance)
    tagger, tasks, answers = (
        as_tagger(learner.network, encoder, settings.layers[1], training, seed),
        {},
        [],
    )
    for task, tier in unseen.corpus.tiers.items():
        logits = np.log(learner.classifiers[task].posteriors(tier.centres) + np.float32(1e-30))
        blend = calibration.blend(logits, 0 * logits, tier.label)
        tasks[task] = tagger.tasks[task].model_copy(update={"temperature": blend.temperature})
        answers.append(held_out(unseen.corpus, task, np.exp(blended(blend, logits, 0 * logits))))
    tagger = replace(tagger, description=tagger.description.model_copy(update={"tasks": tasks}))
    depth, tuned = settings.layers[1], tagger.description.encoder
    with TemporaryDirectory() as scratch:
        own = tuned.made_from(encoder, tagger.encoder_weights)
        found = answer(tagger, unseen.tasks, corpus_features(unseen.corpus, own, [depth], scratch))
    answers = [one._replace(edits=two.edits) for one, two in zip(answers, found, strict=True)]
    return TrainedTagger(tagger, answers, dict.fromkeys(tasks, kind), features)


def _held_out(labelled: Labelled, seed: int) -> tuple[str, set[str]]:
    """The smallest fold of the task with the fewest labels: its kind, and its chunks."""
    corpus, tier = labelled.corpus, min(labelled.corpus.tiers.values(), key=len)
    kind, dealt = folds.strictest(corpus, tier, seed, FOLDS)
    if kind == "units":
        raise EarlingError("Fine-tuning needs labels in more than a sentence or two. Label more.")
    ids = [utterance.id for utterance in corpus.utterances]
    group_of = dict(zip(ids, linked(corpus.utterances, folds.GROUPS[kind]), strict=True))
    names = np.array(list(tier.rows))[tier.centres.utterance[dealt == np.bincount(dealt).argmin()]]
    groups = {group_of[name] for name in names}
    return kind, {name for name in ids if group_of[name] in groups}
