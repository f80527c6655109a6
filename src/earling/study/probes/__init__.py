"""What a learner has learned, read from its posteriors and features. No probe sees a model."""
