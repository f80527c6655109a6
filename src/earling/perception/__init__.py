"""Perception experiments, with learners as the participants."""
