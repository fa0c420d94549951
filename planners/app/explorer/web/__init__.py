"""The explorer in a browser: a notebook's `widget` and a `page` to hand out, with one view."""
