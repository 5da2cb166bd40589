"""Whole-shape templates, learned over the pooled responses of a fixed first layer."""
