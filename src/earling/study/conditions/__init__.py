"""Conditions: what a learner is shown of the true labels."""

from earling.study.conditions.apply import Shown, apply_condition
from earling.study.conditions.environments import UNLABELLED, Environment
from earling.study.conditions.names import Condition, parse_condition

__all__ = ["UNLABELLED", "Condition", "Environment", "Shown", "apply_condition", "parse_condition"]
