"""Read images, tables and the layouts that collections come in."""
