"""Make src/earling/mandarin/polyphones.safetensors from the weights of g2pM.

    pip install --no-deps --target g2pm g2pM==0.1.2.5
    python scripts/convert_polyphones.py g2pm/g2pM

g2pM (Park & Lee 2020, Apache-2.0) is a bidirectional LSTM over characters, which its authors
trained on the training part of their CPP data set. Nothing is trained here. The two directions are
joined into one layer, readings that are not one syllable are dropped, and the weights are halved.
"""

import json
import pickle
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file
from scipy.linalg import block_diag

from earling.mandarin.pinyin import parse_pinyin
from earling.mandarin.polyphones import WEIGHTS

CREDIT = (
    "The weights of g2pM 0.1.2.5, by Kyubyong Park and Seanie Lee (Kakao Brain, 2020), "
    "https://github.com/kakaobrain/g2pM, under the Apache License 2.0; rearranged and in float16."
)
SPECIAL = {"<UNK>": "\x00", "<PAD>": "\x01", "시": "\x02", "끝": "\x03"}


def main(folder: Path) -> None:
    state, characters, classes, listed = (
        pickle.loads((folder / f"{name}.pkl").read_bytes())
        for name in ("np_ckpt", "char2idx", "class2idx", "digest_cedict")
    )

    def gates(name: str) -> list[list[np.ndarray]]:
        """The input, forget, output and cell gates, each forward and then backward."""
        ways = [np.split(state[f"lstm.{name}_l0{way}"], 4) for way in ("", "_reverse")]
        return [[way[gate] for way in ways] for gate in (0, 1, 3, 2)]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([block_diag(*gate) for gate in gates(name)]).T

    tensors = {
        "embedding": state["embedding.weight"],
        "input": joined("weight_ih"),
        "recurrent": joined("weight_hh"),
        "bias": np.ravel(gates("bias_ih")) + np.ravel(gates("bias_hh")),
        "hidden": state["logit_layer.0.weight"].T,
        "hidden_bias": state["logit_layer.0.bias"],
        "output": state["logit_layer.2.weight"],
        "output_bias": state["logit_layer.2.bias"],
    }
    readings = {
        character: {r: classes[r] for r in own if r in classes and len(parse_pinyin(r) or ()) == 1}
        for character, own in listed.items()
        if character in characters
    }
    metadata = {
        "credit": CREDIT,
        "characters": "".join(SPECIAL.get(c, c) for c in sorted(characters, key=characters.get)),
        "readings": json.dumps(
            {c: r for c, r in readings.items() if len(r) > 1}, ensure_ascii=False
        ),
    }
    assert len(metadata["characters"]) == len(tensors["embedding"])
    halves = {name: np.ascontiguousarray(own, np.float16) for name, own in tensors.items()}
    save_file(halves, WEIGHTS, metadata)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
