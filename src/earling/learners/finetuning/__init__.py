"""The paper's kind of learner: a linear head, and encoder layers that learn with it."""
