"""The stored model, prediction and explanation."""
