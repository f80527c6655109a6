"""Small random checkpoints, and transformers' own forward pass as the encoder's slow twin."""

import numpy as np
import torch
import transformers

SMALL = {
    "hidden_size": 256,
    "intermediate_size": 512,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "conv_dim": [256] * 7,
    "num_conv_pos_embeddings": 16,
    "num_conv_pos_embedding_groups": 4,
}
LARGE = {"feat_extract_norm": "layer", "do_stable_layer_norm": True, "conv_bias": True}
# Sizes that fill no vector evenly.
ODD = {
    "hidden_size": 42,
    "intermediate_size": 37,
    "num_attention_heads": 2,
    "conv_dim": [19] * 7,
    "num_conv_pos_embeddings": 7,
    "num_conv_pos_embedding_groups": 3,
}
WAVLM = {**ODD, "kind": "WavLMModel", "num_buckets": 16, "max_bucket_distance": 40}


def save_model(folder, kind="Wav2Vec2Model", normalise=True, seed=0, **settings):
    torch.manual_seed(seed)
    model_class = getattr(transformers, kind)
    model = model_class(model_class.config_class(**{**SMALL, **settings}))
    with torch.no_grad():
        for name, weight in model.named_parameters():
            # Fresh gains and biases are all 1 and 0, and would hide mix-ups.
            if weight.squeeze().ndim == 1:
                weight += 0.2 * torch.randn_like(weight)
            elif "q_proj" in name or "k_proj" in name:
                weight *= 4
    model.save_pretrained(folder)
    transformers.Wav2Vec2FeatureExtractor(do_normalize=normalise).save_pretrained(folder)
    return folder


def reference_states(model, waveforms):
    network = transformers.AutoModel.from_pretrained(model).eval()
    extractor = transformers.Wav2Vec2FeatureExtractor.from_pretrained(model)
    states, unnormalised = [], []
    # Versions of transformers differ on whether Large's last state has had its final norm.
    if network.config.do_stable_layer_norm:
        network.encoder.layer_norm.register_forward_pre_hook(lambda _, x: unnormalised.extend(x))
    for waveform in waveforms:
        inputs = extractor(waveform, sampling_rate=16000, return_tensors="pt").input_values
        with torch.no_grad():
            *below, last = network(inputs, output_hidden_states=True).hidden_states
        states.append(torch.cat([*below, unnormalised.pop() if unnormalised else last]).numpy())
    return states


def cosine(a, b):
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    return ((a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)).mean()


def noise(*lengths):
    random = np.random.default_rng(0)
    envelopes = (1.1 + np.sin(np.arange(n) / 900) for n in lengths)
    return [(0.1 * e * random.standard_normal(len(e)) + 0.02).astype(np.float32) for e in envelopes]
