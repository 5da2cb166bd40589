"""Segmentation: find the shape in an image, or every object in a scene."""
