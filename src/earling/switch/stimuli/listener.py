"""The earlier name of `patterns`."""

from earling.switch.stimuli.patterns import bank

_bank = bank
