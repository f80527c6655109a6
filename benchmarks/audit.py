"""Finding changed tone labels: `earling audit` beside cleanlab on a linear probe.

    python benchmarks/audit.py CORPUS TEXTGRIDS [--share 0.05] [--no-peer]

TEXTGRIDS have toned finals in their phones tier. A share of the tones is changed at random, and
each tool ranks the labels. The figure is how many of the changed ones are among as many top
suspects. The probe reads the encoder and layer that the audit reads, at each syllable's centre,
alone or with its context. Each of its settings is shown, and the best one counts.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from cleanlab.rank import get_label_quality_scores
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.preprocessing import scale

import earling
from earling.core.corpus import Corpus
from earling.core.seeds import generator
from earling.core.segments import Interval
from earling.encoders.features import corpus_features
from earling.formats.textgrid import Tier, write_textgrid
from earling.learners.tagger_scores import unit_table
from earling.mandarin.units import TONES
from earling.workflows.loading import Source, load_recordings, with_labels
from earling.workflows.tagger_encoder import TAGGER_ENCODER, encoder_and_layers

CONTEXTS = {"centre": [0], "context": [-80_000, 0, 80_000]}
PENALTIES = (0.001, 0.01)


def with_changes(corpus: Corpus, share: float, folder: Path) -> tuple[np.ndarray, np.ndarray]:
    """Writes TextGrids of the labels as changed. Returns those, and which were changed."""
    tier, random = corpus.tiers["tones"], generator(0, "changes")
    changed = random.permutation(len(tier)) < round(share * len(tier))
    shown = (tier.label + changed * random.integers(1, len(TONES), len(tier))) % len(TONES)
    for utterance in corpus.utterances:
        rows = tier.rows[utterance.id]
        labels = (TONES[label] for label in shown[rows])
        tones = list(map(Interval, tier.start[rows], tier.end[rows], labels))
        write_textgrid(folder / f"{utterance.id}.TextGrid", [Tier("tones", tones)], utterance.end)
    return shown, changed


def cleanlab_recalls(corpus: Corpus, shown: np.ndarray, changed: np.ndarray) -> dict[str, float]:
    (frames,) = corpus_features(corpus, *encoder_and_layers(TAGGER_ENCODER, ())).layers.values()
    tier, recalls = corpus.tiers["tones"], {}
    centre = tier.centre
    for name, offsets in CONTEXTS.items():
        x = [frames.at(u, centre[rows, None] + offsets) for u, rows in tier.rows.items()]
        x = scale(np.concatenate(x).reshape(len(tier), -1).astype(np.float32))
        x = PCA(768, random_state=0).fit_transform(x) if x.shape[1] > 768 else x
        for penalty in PENALTIES:
            probe = LogisticRegression(C=penalty, max_iter=300)
            probabilities = cross_val_predict(probe, x, shown, cv=5, method="predict_proba")
            for method in ("self_confidence", "normalized_margin"):
                order = get_label_quality_scores(shown, probabilities, method=method).argsort()
                recalls[f"{name}, C={penalty}, {method}"] = changed[order[: changed.sum()]].mean()
    return recalls


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("textgrids", type=Path)
    parser.add_argument("--share", type=float, default=0.05)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    source = Source(options.corpus, alignments=options.textgrids)
    corpus = with_labels(load_recordings(source), source)
    with tempfile.TemporaryDirectory() as folder:
        grids = Path(folder, "labels")
        shown, changed = with_changes(corpus, options.share, grids)
        started = time.perf_counter()
        run = earling.audit(
            options.corpus, Path(folder, "audit"), alignments=grids, tiers=["tones"]
        )
        seconds = time.perf_counter() - started
    wrong = unit_table(corpus, "tones")[changed]
    found = run.tables["suspects"].head(len(wrong)).merge(wrong, on=["utterance", "start"])
    print(f"{len(wrong)} of {len(changed)} tones changed. Among as many top suspects:")
    print(f"  earling audit: {len(found) / len(wrong):.1%}, in {seconds:.0f} s")
    print(f"    with the old label suggested: {(found.suggested == found.label_y).mean():.1%}")
    for name, recall in {} if options.no_peer else cleanlab_recalls(corpus, shown, changed).items():
        print(f"  cleanlab, {name}: {recall:.1%}")


if __name__ == "__main__":
    main()
