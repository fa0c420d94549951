"""What a picture shows is worked out once, as a scene, and then painted.

`page` and `board` make the scene; `raster` (pygame), `vector` (matplotlib) and `svg` paint it.
"""

import os

os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")
