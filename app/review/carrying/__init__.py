"""Carrying decisions from one export of some patients to the next."""
