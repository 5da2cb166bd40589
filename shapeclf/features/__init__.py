"""Named features of an image: banks, matching, measures and learned templates."""
