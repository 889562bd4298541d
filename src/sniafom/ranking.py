"""Score many models, on threads or on the caller's executor."""

import os
from collections import Counter
from collections.abc import Iterable, Sized
from concurrent.futures import BrokenExecutor, Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ._files import PathLike
from ._parallel import progress_bar, run_tasks
from .errors import InputError, ReadError, WorkerError, reason
from .io import read_all
from .model import Model
from .population import Population, as_population
from .ranking_table import COMPARISONS, Entry, Ranking
from .recipe import Recipe, as_recipe
from .result import Result
from .scoring import evaluate
from .view_fits import check_recipe


@dataclass(frozen=True)
class _Job:
    recipe: Recipe
    population: Population
    read_options: dict[str, Any]
    workers: int | None


def rank(
    models: Iterable[Any],
    recipe: Recipe | str | None = None,
    population: Population | PathLike | None = None,
    workers: int | None = None,
    *,
    executor: Executor | None = None,
    compare: str = "shared",
    progress: bool = False,
    **read_options: Any,
) -> Ranking:
    """Score models and order them, best first, as in Table 2 of Diemer et al. (2013).

    A model that cannot be read or scored stays in the table, with its reason.

    Parameters
    ----------
    models : iterable of Spectra, LightCurves, paths or Results
        Files are read by the workers, and only their light curves are kept. Results are not
        fitted again.
    recipe, population, workers : optional
        As for `evaluate`. The first two default to those of the Results, if there are any.
    executor : concurrent.futures.Executor, optional
        Runs one task per model, in place of threads.
    compare : {"shared", "own"}
        Scores from different sets of fits are not comparable. "shared" ranks on the fits that all
        scorable models have. "own" scores each model on all of its fits, and ranks it only among
        the models with the same ones.
    progress : bool
        Show a progress bar on standard error.
    **read_options
        Passed to `read` for each path: ``format``, ``distance`` and so on.

    Raises
    ------
    WorkerError
        If a worker process dies. Its ``partial`` is the ranking of what was finished.
    """
    if isinstance(models, str | os.PathLike | Model | Result):
        models = [models]
    if compare not in COMPARISONS:
        raise InputError(f"compare must be one of {list(COMPARISONS)}, got {compare!r}.")
    _check_read_options(read_options)
    total = len(models) if isinstance(models, Sized) else None
    done = [m for m in models if isinstance(m, Result)] if total else []
    recipe = as_recipe(recipe or (done[0].recipe if done else "default"))
    population = as_population(done[0].population if done and population is None else population)
    if len(done) != total:
        check_recipe(recipe)
    job = _Job(recipe, population, read_options, workers if total == 1 and not executor else 1)

    labels: list[Entry] = []

    def labelled() -> Iterable[Any]:
        for model in models:
            labels.append(_label(model))
            yield model

    entries, broken = [], None
    tasks = labelled() if total != 1 else list(labelled())
    with progress_bar(progress, total, "model") as advance:
        for i, outcome in enumerate(run_tasks(partial(_score, job), tasks, workers, executor)):
            if isinstance(outcome, Exception):
                broken = outcome if isinstance(outcome, BrokenExecutor) else broken
                outcome = [replace(labels[i], problem=reason(outcome))]
            entries += outcome
            advance(1)
    if not labels:
        raise InputError(
            "There are no models to rank. Check the list, or the pattern that made it."
        )
    ranking = Ranking.build(_named_apart(entries), recipe, population, compare)
    if broken is not None:
        raise WorkerError(reason(broken), ranking) from broken
    return ranking


def _check_read_options(options: dict[str, Any]) -> None:
    """Raise once for a bad option, instead of blaming every file for it."""
    if options:
        with suppress(ReadError):  # Options are parsed first; the empty file fails after that.
            read_all(os.devnull, **options)


def _label(source: Any) -> Entry:
    if isinstance(source, str | os.PathLike):
        return Entry(Path(source).name, os.fspath(source))
    name = source.model if isinstance(source, Result) else getattr(source, "name", None)
    return Entry(str(name or type(source).__name__))


def _score(job: _Job, source: Any) -> list[Entry]:
    """An entry for each model of one source."""
    label = _label(source)
    if isinstance(source, Result):
        if source.recipe != job.recipe:
            raise InputError(
                "it was scored with another recipe, and scores compare only within one"
            )
        same = source.population == job.population
        return [replace(label, result=source if same else source.rescore(job.population))]
    entries = []
    for model in [source] if isinstance(source, Model) else read_all(source, **job.read_options):
        entry = replace(label, name=getattr(model, "name", label.name))
        try:
            if isinstance(model, Exception):
                raise model
            entry = replace(entry, result=evaluate(model, job.recipe, job.population, job.workers))
        except Exception as error:
            problem = reason(error).removeprefix(f"{entry.name} cannot be scored: ")
            entry = replace(entry, problem=problem)
        entries.append(entry)
    return entries


def _named_apart(entries: list[Entry]) -> list[Entry]:
    """Tell models of one name apart: by their folders, or else by number."""
    uses = Counter(entry.name for entry in entries)
    names = [
        f"{Path(os.path.abspath(entry.path)).parent.name}/{entry.name}"
        if uses[entry.name] > 1 and entry.path
        else entry.name
        for entry in entries
    ]
    uses, seen = Counter(names), Counter[str]()
    for i, name in enumerate(names):
        if uses[name] > 1:
            seen[name] += 1
            names[i] = f"{name} ({seen[name]})"
    return [replace(entry, name=name) for entry, name in zip(entries, names, strict=True)]
