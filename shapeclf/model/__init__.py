"""Split, fit, predict, save and load."""
