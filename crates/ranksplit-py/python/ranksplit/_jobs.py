"""The verbs. An option left at None has the library's default."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Unpack

import numpy as np
from numpy.typing import DTypeLike

from . import _native
from ._arrays import Array
from ._blocks import Blocks
from ._calls import Call, FitWarning, ShowProgress, collect_settings, warn
from ._model import Model, ModelLike, model_parts, page
from ._modes import Modes, collect_preprocessing, convert_modes
from ._objective import Constraints, collect_objective, load_objective_data
from ._read_options import ReadOptions
from ._results import Comparison, Page, RankSelection, Validation
from ._tensor import Path, TensorLike, tensor_parts


def decompose(
    x: TensorLike,
    rank: int,
    *,
    method: str | None = None,
    nonneg: bool | Iterable[int] = False,
    constraints: Constraints | None = None,
    fix: Mapping[int, TensorLike] | None = None,
    symmetric: Modes | None = None,
    entry_weights: TensorLike | None = None,
    center: Modes | None = None,
    scale: Modes | None = None,
    starts: int | None = None,
    init: ModelLike | None = None,
    weight_penalty: float | str | None = None,
    seed: int | None = None,
    tol: float | None = None,
    max_iters: int | None = None,
    max_time: float | None = None,
    threads: int | None = None,
    progress: ShowProgress = False,
    max_memory: float | str | None = None,
    **options: Unpack[ReadOptions],
) -> Model:
    """Finds all components of a tensor.

    Args:
        x: Anything array-like, a Dask array, or a path. NaN or a masked entry is missing.
        rank: The number of components.
        method: ``"auto"`` (the default) does what it takes to be right. ``"split"``, ``"lm"``,
            ``"fastals"``, ``"als"`` and ``"dtld"`` run alone, from one start.
        nonneg: True keeps all factors non-negative; a list of modes, just theirs.
        constraints: Such as ``{1: ["unimodal", "nonneg"], 2: "smooth=0.1"}``. The kinds are nonneg,
            unimodal, increasing, decreasing, orthogonal, simplex, smooth=X and l1=X.
        fix: Known columns of some modes, such as ``{1: spectra}``. As many components keep them.
        symmetric: The modes that share one factor.
        entry_weights: The weight of each entry in the loss. It broadcasts to `x`.
        center: The modes to subtract the mean across, such as 0 for the samples, or ``"all"``.
        scale: The modes whose slices are then divided by their root mean square.
        starts: The number of starts. By default ``"auto"`` decides.
        init: A model to refine: ours, TensorLy's, pyttb's, or ``(weights, factors)``. If its
            rank is lower, components are added.
        weight_penalty: Adds this multiple of the sum of the squared weights to the squared
            error. ``"auto"`` (the default) is 0 unless the weights diverge.
        seed: Fixes every random choice. The default is 0.
        tol: The share of the squared error that may be left to gain. The default is 1e-6;
            0 runs exactly `max_iters` iterations.
        max_iters: The limit on each run. The default is 1000.
        max_time: Ends the whole job after so many seconds, with its best model so far.
        threads: By default, one for each core. The result does not depend on it.
        progress: True shows a line on standard error; a function is given each `Progress`.
        max_memory: The bytes to use, such as ``"2G"``, besides an array that is given; by
            default, what is available. A larger .npy file is read in slabs.
        options: How to read `x`, and which entries to use. See `ReadOptions`.

    Raises:
        ValueError, TypeError: The input or an option is bad.
        MemoryError: The job needs more memory than it may use.

    Warns:
        FitWarning: The model should not be trusted as it is.
    """
    tensor, start = tensor_parts(x, options), None if init is None else model_parts(init)
    settings = collect_settings(method=method, starts=starts) | collect_preprocessing(center, scale)
    settings |= collect_objective(nonneg, constraints, symmetric, weight_penalty)
    call = Call(
        threads, progress, max_memory, seed=seed, tol=tol, max_iters=max_iters, max_time=max_time
    )
    call.objective_data = load_objective_data(fix, entry_weights)
    with call:
        fitted = _native.decompose(tensor, rank, settings, start, call)
    model = Model._of(*fitted)
    warn(model.warnings)
    return model


def extract(
    x: TensorLike,
    rank: int,
    count: int | None = None,
    *,
    method: str | None = None,
    near: ModelLike | None = None,
    nonneg: bool | Iterable[int] = False,
    constraints: Constraints | None = None,
    fix: Mapping[int, TensorLike] | None = None,
    symmetric: Modes | None = None,
    entry_weights: TensorLike | None = None,
    center: Modes | None = None,
    scale: Modes | None = None,
    weight_penalty: float | str | None = None,
    seed: int | None = None,
    tol: float | None = None,
    max_iters: int | None = None,
    max_time: float | None = None,
    threads: int | None = None,
    progress: ShowProgress = False,
    max_memory: float | str | None = None,
    **options: Unpack[ReadOptions],
) -> Model:
    """Finds a few components without fitting the rest.

    Args:
        x: As for `decompose`, and so are the options from `nonneg` on.
        rank: The rank of the whole tensor.
        count: The number of components to take out. The default is 2, or 1 below rank 4.
        method: ``"auto"`` (the default), ``"asu"`` or ``"asu-exact"``.
        near: Components to start from, to pick them or to follow them as the tensor changes.

    Returns:
        A model of `count` components. Its `summary` has ``verified``, ``accuracy_db`` and
        ``slice_ratios``.
    """
    tensor, start = tensor_parts(x, options), None if near is None else model_parts(near)
    settings = collect_settings(count=count, method=method)
    settings |= collect_objective(nonneg, constraints, symmetric, weight_penalty)
    settings |= collect_preprocessing(center, scale)
    call = Call(
        threads, progress, max_memory, seed=seed, tol=tol, max_iters=max_iters, max_time=max_time
    )
    call.objective_data = load_objective_data(fix, entry_weights)
    with call:
        model = Model._of(*_native.extract(tensor, (rank, settings, start), call))
    warn(model.warnings)
    return model


def split(
    x: TensorLike,
    rank: int,
    count: int | None = None,
    *,
    method: str | None = None,
    near: ModelLike | None = None,
    nonneg: bool | Iterable[int] = False,
    constraints: Constraints | None = None,
    fix: Mapping[int, TensorLike] | None = None,
    symmetric: Modes | None = None,
    entry_weights: TensorLike | None = None,
    weight_penalty: float | str | None = None,
    seed: int | None = None,
    tol: float | None = None,
    max_iters: int | None = None,
    max_time: float | None = None,
    threads: int | None = None,
    progress: ShowProgress = False,
    max_memory: float | str | None = None,
    **options: Unpack[ReadOptions],
) -> Blocks:
    """Splits a tensor into a block of `count` components and a block of the rest.

    The arguments are those of `extract`, without `center` and `scale`.
    """
    tensor, start = tensor_parts(x, options), None if near is None else model_parts(near)
    settings = collect_settings(count=count, method=method)
    settings |= collect_objective(nonneg, constraints, symmetric, weight_penalty)
    call = Call(
        threads, progress, max_memory, seed=seed, tol=tol, max_iters=max_iters, max_time=max_time
    )
    call.objective_data = load_objective_data(fix, entry_weights)
    with call:
        (block, rest), fitted = _native.split(tensor, (rank, settings, start), call)
    blocks = Blocks(*block, *rest, Model._of(*fitted))
    warn(blocks.warnings)
    return blocks


def select_rank(
    x: TensorLike,
    max_rank: int,
    *,
    mode: int = 0,
    nonneg: bool | Iterable[int] = False,
    constraints: Constraints | None = None,
    fix: Mapping[int, TensorLike] | None = None,
    symmetric: Modes | None = None,
    entry_weights: TensorLike | None = None,
    center: Modes | None = None,
    scale: Modes | None = None,
    weight_penalty: float | str | None = None,
    seed: int | None = None,
    tol: float | None = None,
    max_iters: int | None = None,
    max_time: float | None = None,
    threads: int | None = None,
    progress: ShowProgress = False,
    max_memory: float | str | None = None,
    **options: Unpack[ReadOptions],
) -> RankSelection:
    """Tries the ranks from 1 to `max_rank`, and suggests one.

    `mode` is that of the samples, whose halves are compared where the residual is not noise. The
    other arguments are those of `decompose`.
    """
    objective = collect_objective(nonneg, constraints, symmetric, weight_penalty)
    objective |= collect_preprocessing(center, scale)
    call = Call(
        threads, progress, max_memory, seed=seed, tol=tol, max_iters=max_iters, max_time=max_time
    )
    call.objective_data = load_objective_data(fix, entry_weights)
    with call:
        answer = _native.select_rank(
            tensor_parts(x, options), max_rank, mode, objective, "Tensor", call
        )
    (found, table), html, parts = answer
    models = {model.rank: model for model in map(Model._of, parts)}
    plots = Page(html, found)
    warn(FitWarning(**warning) for warning in found["warnings"])
    return RankSelection(found["suggested"], found["reason"], found["ranks"], plots, models, table)


def validate(
    x: TensorLike,
    rank: int,
    *,
    mode: int = 0,
    nonneg: bool | Iterable[int] = False,
    constraints: Constraints | None = None,
    fix: Mapping[int, TensorLike] | None = None,
    symmetric: Modes | None = None,
    entry_weights: TensorLike | None = None,
    center: Modes | None = None,
    scale: Modes | None = None,
    weight_penalty: float | str | None = None,
    seed: int | None = None,
    tol: float | None = None,
    max_iters: int | None = None,
    max_time: float | None = None,
    threads: int | None = None,
    progress: ShowProgress = False,
    max_memory: float | str | None = None,
    **options: Unpack[ReadOptions],
) -> Validation:
    """Checks that three pairs of halves of the samples give the same `rank` components.

    `mode` is that of the samples. The other arguments are those of `decompose`.
    """
    objective = collect_objective(nonneg, constraints, symmetric, weight_penalty)
    objective |= collect_preprocessing(center, scale)
    call = Call(
        threads, progress, max_memory, seed=seed, tol=tol, max_iters=max_iters, max_time=max_time
    )
    call.objective_data = load_objective_data(fix, entry_weights)
    with call:
        answer = _native.validate(tensor_parts(x, options), rank, mode, objective, "Tensor", call)
    (found, table), html = answer
    congruence, plots = np.array(found["congruence"]), Page(html, found)
    warn(FitWarning(**warning) for warning in found["warnings"])
    return Validation(found["passed"], found["min_congruence"], congruence, plots, table)


def compare(
    a: ModelLike, b: ModelLike, *, skip_mode: Modes | None = None, ignore_weights: bool = False
) -> Comparison:
    """Matches the components of two models of the same shape, and of any ranks.

    Args:
        a: A model: ours, TensorLy's, pyttb's, or ``(weights, factors)``.
        b: Another.
        skip_mode: The modes to leave out, such as that of the samples. Their lengths may differ.
        ignore_weights: Whether the factor match score leaves out the ratio of the weights.
    """
    settings = collect_settings(
        skip_mode=convert_modes("skip_mode", skip_mode), ignore_weights=ignore_weights
    )
    found, table = _native.compare(model_parts(a), model_parts(b), settings)
    errors, congruence = np.array(found["angular_error_db"]), np.array(found["congruence"])
    return Comparison(found["factor_match_score"], found["permutation"], errors, congruence, table)


def report(
    x: TensorLike,
    model: ModelLike,
    path: Path | None = None,
    *,
    figures: Path | None = None,
    title: str = "CP model",
    entry_weights: TensorLike | None = None,
    seed: int | None = None,
    threads: int | None = None,
    max_memory: float | str | None = None,
    **options: Unpack[ReadOptions],
) -> Page:
    """Makes a page with a model's loadings, its diagnostics on `x`, and its convergence.

    Args:
        x: The tensor that was fitted.
        model: Its model.
        path: Where to write the page, if anywhere. The name ends in ``.html``.
        figures: A directory to write each chart to, as a standalone SVG file.
        title: The heading.
        entry_weights: As for `decompose`, and so are the options after it.
    """
    if path is not None:
        _native.save_page(path, None)
    call = Call(threads, max_memory=max_memory, seed=seed)
    call.objective_data = load_objective_data(None, entry_weights)
    made = page(tensor_parts(x, options), model, title, call)
    if path is not None:
        made.save(path)
    if figures is not None:
        made.save_figures(figures)
    return made


def synth(
    rank: int,
    shape: Sequence[int] | None = None,
    *,
    collinearity: float | None = None,
    snr: float | None = None,
    seed: int | None = None,
    dtype: DTypeLike | None = None,
) -> tuple[Array, Model]:
    """Makes a noisy tensor of known rank, and returns it with its true model.

    Args:
        rank: The number of components, each of weight 1.
        shape: By default, three modes as long as the rank.
        collinearity: The inner product between the columns of a factor. The default is 0.
        snr: The signal-to-noise ratio in dB. The default is 30; ``math.inf`` adds no noise.
        seed: Fixes the factors and the noise. The default is 0.
        dtype: float32, float64 (the default), complex64 or complex128.
    """
    name = None if dtype is None else np.dtype(dtype).name
    tensor, truth = _native.synth(rank, shape, collinearity, snr, seed, name)
    return tensor, Model._of(truth)
