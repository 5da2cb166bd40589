"""How far a part is from good ones, at its worst place."""
