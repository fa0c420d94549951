"""Pictures of a world.

`page` and `board` work out what a picture shows, as a `Scene` of plain marks. `raster` paints it
with pygame, `vector` with matplotlib and `svg` for a browser. `text` writes the same as tables.
"""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
