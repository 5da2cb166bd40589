"""The rule language: its tree, its text, and how rules are applied and evolved."""
