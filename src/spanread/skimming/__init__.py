"""Skimming: dropping, between layers, the tokens that hold no answer."""
