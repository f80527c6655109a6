"""Learners on top of the encoders: how they are trained, saved as taggers, and scored."""
