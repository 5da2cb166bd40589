"""Generated shapes, and spoilt copies of images."""
