"""Plots, saved figures and animations."""

import sys

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

import gridworld_env
from gridworld_env import Panel, plot, save_animation, save_figure
from gridworld_env.render import palette
from gridworld_env.render.page import Page

VALUE_RAMP = palette.shades(palette.COLOUR.values)
SWEEPS = [Panel.of("S.", values, heading="$x_1$") for values in ([0, 1], [1, 2], [1, -2])]


def test_a_plot_counts_cells_and_scales_its_text():
    sizes = []
    for inches in 2, 4:
        canvas = FigureCanvasAgg(Figure((inches, inches)))
        ax = canvas.figure.subplots()
        assert plot("S../.#.", values=[0, 1, 2, 3, 4, 5], limits=(-5, 5), ax=ax) is ax
        canvas.draw()
        pixels = np.asarray(canvas.buffer_rgba())[::-1, :, :3]
        for cell, colour in ((1.3, 1.3), palette.COLOUR.wall), ((0.3, 0.3), VALUE_RAMP[127]):
            x, y = ax.transData.transform(cell).astype(int)
            assert np.array_equal(pixels[y, x], colour)
        sizes += [text.get_fontsize() for text in ax.texts if text.get_text() == "3"]
    assert sizes[1] == pytest.approx(2 * sizes[0])


@pytest.mark.parametrize(
    ("name", "start"), [("a.svg", b"<?xml"), ("a.PDF", b"%PDF"), ("a.png", b"\x89PNG")]
)
def test_a_figure_is_of_its_extensions_type(tmp_path, name, start):
    save_figure(tmp_path / name, SWEEPS[0], title=r"$\broken{$")
    saved = (tmp_path / name).read_bytes()
    assert saved.startswith(start)
    assert not any(word in saved for word in (b"<image", b"/Subtype /Image", b"/Type3"))


def test_a_colour_means_one_value_throughout_an_animation(tmp_path):
    save_animation(tmp_path / "a.gif", SWEEPS)
    view, seen = Page.of(SWEEPS[:1]).views[0], []
    with Image.open(tmp_path / "a.gif") as gif:
        for frame in range(gif.n_frames):
            gif.seek(frame)
            seen += [gif.convert("RGB").getpixel(view.point(0.9, col + 0.9)) for col in (0, 1)]
    assert np.abs(seen - VALUE_RAMP[[127, 190, 190, 254, 190, 0]].astype(int)).max() < 8
    assert seen[1] == seen[2] == seen[4]


def test_an_animation_for_slides_has_a_page_a_frame(tmp_path):
    save_animation(tmp_path / "a.pdf", SWEEPS)
    assert b"/Count 3" in (tmp_path / "a.pdf").read_bytes()


@pytest.mark.parametrize(
    ("save", "name", "count", "words"),
    [
        (save_figure, "a.jpg", 1, ".svg or .pdf or .png"),
        (save_figure, "a.svg", 25, "too many panels; give 1 to 24"),
        (save_animation, "a.gif", 0, "no panels"),
    ],
)
def test_what_cannot_be_saved(tmp_path, save, name, count, words):
    with pytest.raises(ValueError, match=words):
        save(tmp_path / name, SWEEPS[:1] * count)
    assert not list(tmp_path.iterdir())


def test_an_animation_has_one_shape(tmp_path):
    with pytest.raises(ValueError, match="differ in shape"):
        save_animation(tmp_path / "a.gif", [*SWEEPS, Panel.of("S..")])


def test_a_missing_matplotlib_names_the_extra(monkeypatch):
    monkeypatch.delitem(sys.modules, "gridworld_env.render.vector", raising=False)
    monkeypatch.delattr(gridworld_env.render, "vector", raising=False)
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(ValueError, match=r"bellman-grid\[plot\]"):
        plot("intro")
