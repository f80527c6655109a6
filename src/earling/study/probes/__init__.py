"""What a learner has learned, read from its posteriors and its representations."""
