"""The guided course. One source gives both the terminal's text and the page in the docs."""
