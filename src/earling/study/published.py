"""Yang, Wang and Yuan's (2025) test accuracies: wav2vec 2.0 Large, fine-tuned on 150 hours."""

ACCURACY = {
    ("phone", "all"): 0.9646,
    ("phone", "keep=1"): 0.9381,
    ("phone", "wrong=50%"): 0.9598,
    ("phone", "wrong=75%"): 0.9524,
    ("phone", "wrong=90%"): 0.9341,
    ("phone", "wrong4=90%"): 0.0014,
    ("tone", "all"): 0.9595,
    ("tone", "keep=1"): 0.9232,
    ("tone", "wrong=50%"): 0.9036,
    ("tone", "wrong=75%"): 0.6143,
    ("tone", "wrong=90%"): 0.0554,
    ("tone", "run=1"): 0.9232,
    ("tone", "run=3"): 0.9409,
    ("tone", "both=random"): 0.6018,
    ("tone", "both=incorrect"): 0.4486,
}
TRAINING_MINUTES, TRAINING_UTTERANCES = 150 * 60, 120_098  # AISHELL-1's training split
UNITS_AN_UTTERANCE = {"tone": 14.4, "phone": 28.8}  # about


def labels_in_paper(task: str, condition: str) -> float | None:
    """About how many it had, if it gives that condition's accuracy."""
    if (task, condition) not in ACCURACY:
        return None
    sparse = {"keep=1": 1, "run=1": 1, "run=3": 3, "both=random": 3, "both=incorrect": 3}
    return TRAINING_UTTERANCES * sparse.get(condition, UNITS_AN_UTTERANCE[task])
