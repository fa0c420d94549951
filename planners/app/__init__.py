"""The `bellman-grid` command and the explorer: the one place where planners meet the grid world."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from planners.app.explorer import widget

if TYPE_CHECKING:
    from planners.app.marking import mark_sheet, save_gradebook, save_sheet

__all__ = ["mark_sheet", "save_gradebook", "save_sheet", "widget"]


def __getattr__(name: str) -> Any:
    if name in __all__:  # loaded on first use, so that the command starts quickly
        return getattr(import_module("planners.app.marking"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
