"""Errors whose message is written for the user."""


class ShapeclfError(ValueError):
    """Bad input. The message names the input, what was wrong and a remedy."""
