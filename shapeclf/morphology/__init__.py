"""Erosion, dilation and the hit-or-miss transform on arrays, without torch."""
