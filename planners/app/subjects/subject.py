"""The one place that tells a grid world from a model, and reads a sheet for either."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from gridworld_env import WorldError, load_world
from gridworld_env.files import read_text
from planners import MDP
from planners.app.study.answers import spread_over
from planners.app.study.parameters import position
from planners.app.subjects import sheets
from planners.app.subjects.grid import GridSubject
from planners.app.subjects.model import ModelSubject
from planners.array_types import Floats
from planners.models.files import COLUMNS, EXAMPLES, is_model

TABLE_FILES = (".csv", ".tsv", ".txt")  # which may hold a map or a model

Subject = GridSubject | ModelSubject  # both have the same methods


def open_subject(spec: Any, start: Any = None, **settings: Any) -> Subject:
    """The model or the world that `spec` names, with these settings.

    A table is a model if a line near its top names a model's columns, and otherwise it is a map.

    Args:
        spec: A built-in model's name, a model file, or anything that `load_world` takes.
        start: A model's state by name, or a world's cell as a pair, "ROW,COL" or "random".
        **settings: The keywords of `load_world`, of which a model takes only `gamma`.
    """
    name = os.fspath(spec) if isinstance(spec, str | os.PathLike) else ""
    is_table = name.lower().endswith(TABLE_FILES) and Path(name).is_file()
    if name in EXAMPLES or (is_table and is_model(name)):
        return ModelSubject.load(name, start).with_settings(**settings)
    if is_table:
        try:
            spec = load_world(spec, legend=settings.pop("legend", None))
        except WorldError as error:
            advice = f"If it is a model, begin it with {COLUMNS} (or cost)"
            raise WorldError(f"{error}. {advice}") from None
    start = position(start) if isinstance(start, str) else start
    return GridSubject(load_world(spec, start=start, **settings))


def read_sheet(subject: Subject, path: Path, name: str) -> sheets.Sheet:
    """The table of that name, from an answer sheet's file.

    Raises:
        ValueError: If it cannot be read. The message gives the cause, but not the path.
    """
    try:
        if isinstance(subject, ModelSubject):
            return sheets.read_model_sheet(subject.mdp, read_text(path), name)
        return sheets.read_grid_sheet(subject.world, read_text(path), name)
    except WorldError as error:  # the file as a whole is at fault, and not one of its cells
        if not path.is_file():
            raise
        accepted = f"A sheet of {name} has {sheets.layouts(subject.world, name)}"
        raise ValueError(f"{error}. {accepted}") from None


def read_policy(subject: Subject, mdp: MDP, policy: str | Path | None) -> Floats | None:
    """The (rows,) probabilities of a policy, or None if there is none.

    Args:
        subject: The world or the model.
        mdp: Its `MDP`.
        policy: "uniform", or a sheet with an action for each state in which an agent acts.
            Several actions in one state are equally probable.
    """
    if policy is None:
        return None
    chosen = np.ones(mdp.n_rows, bool)
    if policy != "uniform":
        try:
            chosen = read_sheet(subject, Path(policy), "policy").table.ravel()
        except ValueError as error:
            raise ValueError(f"{policy}: {error}") from None
        chosen |= ~subject.acting[mdp.row_states]
    if not (counts := np.bincount(mdp.row_states, chosen)).all():
        raise ValueError(f"{policy}: {mdp.place(int(counts.argmin()))} has no action; give it one")
    return spread_over(mdp, chosen)
