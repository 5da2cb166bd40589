"""The local page of ``review``, and the HTTP service of ``serve``. They need the ``web`` extra."""

from importlib.util import find_spec

from shapeclf.errors import ShapeclfError

if not all(map(find_spec, ("starlette", "uvicorn", "filelock"))):
    raise ShapeclfError("This command needs a web server: pip install 'shapeclf[web]'")
