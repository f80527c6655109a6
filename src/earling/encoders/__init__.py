"""Pretrained speech encoders: waveforms to frames, and the cache of those frames."""
