"""Recovery in every model class, from dense, sparse and transform measurements."""

import functools
import math
from typing import Any

import numpy as np
import recovery_peers as peers
import scipy.sparse
import scipy.sparse.linalg
import sketchfit
from recovery import distance_from
from recovery_peers import Sensing, largest, norm
from sketchfit import operators
from trial import Entry, Outcome, Trial

from cases.operators import by_peer

KINDS = ("dense", "sparse", "transform")
MOST_DENSE = 3e6  # entries


def draw_sensing(trial: Trial, cols: int, kinds: tuple[str, ...] = KINDS) -> Sensing:
    """A quarter to a half as many rows as columns. Only a transform may be larger than a matrix."""
    rows, kind = int(cols * trial.random.uniform(0.25, 0.5)), trial.choose(kinds)
    if kind == "dense" and rows * cols <= MOST_DENSE:
        a = trial.normal(rows, cols)
        a /= norm(a, axis=0)
        back = a.conj().T
        return Sensing(f"dense {trial.order}", a.shape, a, a.__matmul__, back.__matmul__, lambda: a)
    if kind == "sparse":
        a = sparse_matrix(trial, rows, cols)
        dense = functools.partial(a.toarray, "F") if rows * cols <= MOST_DENSE else None
        return Sensing(kind, a.shape, a, a.__matmul__, a.conj().T.tocsr().__matmul__, dense)
    name = "fourier" if trial.dtype.kind == "c" else "cosine"
    taken = np.sort(trial.random.choice(cols, rows, replace=False))
    apply, adjoint = (
        functools.partial(by_peer, name, (cols,), taken, way) for way in (False, True)
    )
    dense = functools.partial(formed, adjoint, rows, trial) if rows * cols <= MOST_DENSE else None
    return Sensing(name, (rows, cols), getattr(operators, name)(cols)[taken], apply, adjoint, dense)


def formed(adjoint: peers.Function, rows: int, trial: Trial) -> Any:
    return adjoint(np.eye(rows, dtype=trial.dtype)).conj().T


def sparse_matrix(trial: Trial, rows: int, cols: int, each: int = 12) -> Any:
    """Each column has one sign in each of some bands of rows."""
    band = rows // each
    places = trial.random.integers(band, size=(cols, each)) + band * np.arange(each)
    signs = trial.random.choice([-1, 1], places.size) / math.sqrt(each)
    parts = (
        signs.astype(trial.dtype),
        places.ravel().astype("i4"),
        each * np.arange(cols + 1, dtype="i4"),
    )
    return scipy.sparse.csc_array(parts, (rows, cols)).tocsr()


def draw_cols(trial: Trial, multiple: int = 1) -> int:
    cols = trial.size(tiny=(128, 400), ragged=(500, 3000), large=(4000, 4e4))
    return multiple * -(-cols // multiple)


def draw_count(trial: Trial, a: Sensing) -> int:
    return max(int(a.shape[0] / trial.random.uniform(12, 30)), 1)


def entries(trial: Trial, *shape: int) -> Any:
    """None is so small that noise hides it."""
    values = trial.normal(*shape)
    return values + values / abs(values) / 2


def spikes(trial: Trial, cols: int, nonzeros: int, members: int = 0) -> Any:
    x = np.zeros((cols, max(members, 1)), trial.dtype)
    for signal in x.T:
        signal[trial.random.choice(cols, nonzeros, replace=False)] = entries(trial, nonzeros)
    return x if members else x[:, 0]


def measure(trial: Trial, a: Sensing, x: Any, share: float) -> tuple[Any, float]:
    """The data, and the norm of their noise."""
    b = np.asarray(a.apply(x), order=trial.order)
    errors, level = trial.normal(*b.shape), share * float(norm(b))
    return b + errors * (level / float(norm(errors))), level


def race(
    trial: Trial,
    a: Sensing,
    words: str,
    b: Any,
    options: dict[str, Any],
    rivals: dict[str, Entry],
    truth: Any,
    tolerance: float = 0,
) -> Outcome:
    def ours() -> Any:
        try:
            return sketchfit.recover(a.ours, b, device=trial.device, **options).x
        except sketchfit.Error as refusal:
            return np.nan * refusal.result.x

    problem = f"{a.name} {a.shape[0]} x {a.shape[1]} {trial.dtype}, {words}"
    tolerance = max(tolerance, 1e-4 if trial.eps > 1e-10 else 1e-6)
    return trial.race(problem, ours, rivals, distance_from(truth), tolerance)


def sklearn_pursuit(a: Sensing, b: Any, **limit: Any) -> dict[str, Entry]:
    from sklearn.linear_model import orthogonal_mp

    if (dense := a.dense) is None or b.dtype.kind == "c":
        return {}
    return {"scikit-learn OMP": lambda: orthogonal_mp(dense(), b, precompute=b.ndim > 1, **limit)}


def sparse(chosen: bool, trial: Trial) -> Outcome:
    a, share = draw_sensing(trial, draw_cols(trial)), trial.choose([0, 0.01])
    count = draw_count(trial, a)
    x = spikes(trial, a.shape[1], count)
    b, level = measure(trial, a, x, share)
    options: dict[str, Any] = {"noise": level * trial.chance(0.5)}
    if chosen:
        rivals: dict[str, Entry] = {"NumPy": lambda: peers.growing_pursuit(a, b, options["noise"])}
        if options["noise"] == level:
            rivals |= sklearn_pursuit(a, b, tol=peers.goal_for(b, level) ** 2)
    else:
        options["sparsity"] = count
        rivals = {"NumPy": lambda: peers.pursuit(a, b, lambda sizes: largest(sizes, count))[0]}
        rivals |= sklearn_pursuit(a, b, n_nonzero_coefs=count)
    words = f"{count} nonzeros, noise {share}" + ", known" * (options["noise"] > 0)
    return race(trial, a, words, b, options, rivals, x, share)


def sparse_batch(trial: Trial) -> Outcome:
    a = draw_sensing(trial, trial.between(200, 1000))
    count = max(draw_count(trial, a) * 2 // 3, 1)
    members = trial.size(tiny=(2, 20), ragged=(30, 300), large=(500, 2000))
    x = spikes(trial, a.shape[1], count, members)
    b = measure(trial, a, x, 0)[0]
    rivals = {"NumPy": lambda: peers.batch_pursuit(a, b, count)}
    rivals |= sklearn_pursuit(a, b, n_nonzero_coefs=count)
    words = f"{members} signals of {count} nonzeros"
    return race(trial, a, words, b, {"sparsity": count}, rivals, x)


def groups(trial: Trial) -> Outcome:
    width, joint = trial.choose([(2, 1), (4, 1), (8, 1), (1, 3), (1, 8), (2, 4)])
    a, share = draw_sensing(trial, draw_cols(trial, width)), trial.choose([0, 0.01])
    count = -(-draw_count(trial, a) // width)
    pattern = np.repeat(spikes(trial, a.shape[1] // width, count) != 0, width)
    x = pattern[:, None] * entries(trial, a.shape[1], joint)
    b = measure(trial, a, x, share)[0]

    def choose(sizes: Any) -> Any:
        blocks = largest(sizes.reshape(-1, width).sum(1), count)
        return (width * blocks[:, None] + np.arange(width)).ravel()

    options = {"model": f"blocks:{count}:{width}", "joint": True}
    words = f"{count} blocks of {width} x {joint}, noise {share}"
    rivals = {"NumPy": lambda: peers.pursuit(a, b, choose)[0]}
    return race(trial, a, words, b, options, rivals, x, share)


def levels(trial: Trial) -> Outcome:
    a = draw_sensing(trial, draw_cols(trial, 8))
    eighth, count = a.shape[1] // 8, -(-draw_count(trial, a) // 4)
    runs = [(eighth * size, count) for size in (1, 1, 2, 4)]
    x = np.concatenate([spikes(trial, *run) for run in runs])
    b, starts = a.apply(x), [0, eighth, 2 * eighth, 4 * eighth]

    def choose(sizes: Any) -> Any:
        parts = zip(starts, np.split(sizes, starts[1:]), strict=True)
        return np.concatenate([start + largest(part, count) for start, part in parts])

    rivals = {"NumPy": lambda: peers.pursuit(a, b, choose)[0]}
    return race(trial, a, f"4 x {count}", b, {"model": "levels", "levels": runs}, rivals, x)


def constrained_l1(trial: Trial) -> Outcome:
    import spgl1

    a, share = draw_sensing(trial, draw_cols(trial)), trial.choose([0, 0.001, 0.01, 0.05])
    x = spikes(trial, a.shape[1], draw_count(trial, a))
    b, level = measure(trial, a, x, share)
    theirs = scipy.sparse.linalg.LinearOperator(a.shape, a.apply, a.adjoint, dtype=b.dtype)
    how = {"sigma": level, "iscomplex": b.dtype.kind == "c", "iter_lim": 1000}
    rivals = {"spgl1": lambda: spgl1.spgl1(theirs, b, **how)[0]}
    options = {"model": "l1", "noise": level, "unweighted": True}
    return race(trial, a, f"noise {share}", b, options, rivals, x, max(3 * share, 1e-3))


def penalised_l1(batch: bool, trial: Trial) -> Outcome:
    """Answers are judged against a far sharper minimum."""
    from sklearn.linear_model import Lasso, LassoLars

    a = draw_sensing(trial, trial.between(128, 600) if batch else draw_cols(trial))
    members = trial.size(tiny=(2, 8), ragged=(10, 40), large=(50, 200)) if batch else 0
    x, share = spikes(trial, a.shape[1], draw_count(trial, a), members), trial.choose([0.1, 0.01])
    b = measure(trial, a, x, 0.01)[0]
    b /= abs(a.adjoint(b)).max(0)
    accuracy = max(1e-7, 100 * trial.eps)
    rivals: dict[str, Entry] = {"NumPy": lambda: peers.fista(a, b, share, accuracy)}
    matrix = (lambda: a.ours) if a.name == "sparse" else a.dense
    if matrix is not None and b.dtype.kind != "c":
        lasso = Lasso(share / len(b), fit_intercept=False, tol=accuracy / 10)
        rivals["scikit-learn Lasso"] = lambda: lasso.fit(matrix(), b).coef_.T
    if (dense := a.dense) is not None and b.dtype.kind != "c" and not batch:
        lars = LassoLars(share / len(b), fit_intercept=False, fit_path=False)
        rivals["scikit-learn LARS"] = lambda: lars.fit(dense(), b).coef_.ravel()
    sharp = peers.fista(a, b.astype(np.result_type(b, float)), share, accuracy / 10)
    options = {"model": "l1", "penalty": share, "unweighted": True}
    words = f"penalty {share}" + f", {members} signals" * batch
    return race(trial, a, words, b, options, rivals, sharp)


def low_rank(trial: Trial) -> Outcome:
    size, sides = trial.size(tiny=(900, 2e3), ragged=(3e3, 3e4), large=(5e4, 3e5)), 2
    sides += trial.chance(0.3)
    shape = tuple(
        round(size ** (1 / sides) * trial.random.uniform(0.8, 1.25)) for _ in range(sides)
    )
    rank, cols = trial.between(1, max(min(shape) / 30, 2 if sides > 2 else 1)), math.prod(shape)
    x = trial.normal(*[rank] * sides)
    for side in shape:
        x = np.tensordot(x, trial.normal(rank, side), (0, 0))
    a = seen_entries(trial, cols) if trial.chance(0.6) else draw_sensing(trial, cols)
    share = trial.choose([0, 0.01])
    b = measure(trial, a, x.ravel(), share)[0]
    options = {"model": "lowrank", "shape": shape, "rank": rank if sides == 2 else [rank] * 3}
    rivals = {"NumPy": lambda: peers.projected_gradient(a, b, peers.truncation(shape, rank))}
    words = f"rank {rank} of {shape}, noise {share}"
    return race(trial, a, words, b, options, rivals, x.ravel(), 2 * share)


def seen_entries(trial: Trial, cols: int) -> Sensing:
    seen = np.flatnonzero(trial.random.random(cols) < 0.5)

    def adjoint(y: Any) -> Any:
        x = np.zeros(cols, y.dtype)
        x[seen] = y
        return x

    ours = operators.entries(cols, seen)
    return Sensing("entries", ours.shape, ours, lambda x: x[seen], adjoint, None)


def union(trial: Trial) -> Outcome:
    a = draw_sensing(trial, trial.size(tiny=(100, 200), ragged=(200, 800), large=(1000, 3000)))
    pieces, dimension, members = trial.between(2, 100), trial.between(1, 10), trial.choose([1, 30])
    vectors = trial.normal(a.shape[1], pieces * dimension)
    x = vectors[:, -dimension:] @ trial.normal(dimension, members)
    b, words = a.apply(x), f"{pieces} pieces of {dimension}, {members} signals"
    rivals = {"NumPy": lambda: peers.best_piece(a, b, vectors, pieces)}
    return race(trial, a, words, b, {"model": f"union:{pieces}", "vectors": vectors}, rivals, x)


def tones(trial: Trial) -> Outcome:
    rows = trial.size(tiny=(60, 150), ragged=(200, 600), large=(800, 2000))
    count, points = trial.between(1, min(rows / 30, 12)), trial.random.uniform(0, 1, rows)
    frequencies = (np.arange(count) + trial.random.uniform(0.2, 0.8, count)) * 4 * rows / count
    x = np.exp(1j * np.outer(points, frequencies)) @ entries(trial, count)
    b = x.astype(np.result_type(trial.dtype, np.complex64))
    a = Sensing("samples", (rows, rows), points, np.copy, np.copy, None)
    rivals = {"NumPy": lambda: peers.tones(points, b, count, 4 * rows)}
    return race(trial, a, f"{count} tones", b, {"model": f"tones:{count}:0:{4 * rows}"}, rivals, x)


def network(trial: Trial) -> Outcome:
    a = draw_sensing(trial, trial.size(tiny=(128, 200), ragged=(200, 800), large=(1000, 4000)))
    latent, hidden = trial.between(2, min(a.shape[0] / 10, 30)), trial.between(60, 300)
    first = trial.random.normal(size=(hidden, latent)) / math.sqrt(latent)
    second = trial.random.normal(size=(a.shape[1], hidden)) / math.sqrt(hidden)
    x = second @ np.tanh(first @ trial.random.normal(size=latent))
    b = a.apply(x.astype(trial.dtype))
    options = {"model": "network", "network": [(first, None, "tanh"), (second, None, "none")]}
    rivals = {"SciPy least_squares": lambda: peers.invert_network(a, b, first, second)}
    return race(trial, a, f"layers {latent}, {hidden}", b, options, rivals, x)


def projection(trial: Trial) -> Outcome:
    a = draw_sensing(trial, draw_cols(trial))
    count = -(-draw_count(trial, a) // 2)
    x = spikes(trial, a.shape[1], count)
    b = a.apply(x)

    def project(v: Any) -> Any:
        kept, places = np.zeros_like(v), largest(abs(v), count)
        kept[places] = v[places]
        return kept

    rivals = {"NumPy": lambda: peers.projected_gradient(a, b, project)}
    options = {"model": "projection", "project": project}
    return race(trial, a, f"{count} nonzeros", b, options, rivals, x)


SCRIPTS = {
    "sparse": "from sklearn.linear_model import orthogonal_mp\n"
    "x = orthogonal_mp(a, b, n_nonzero_coefs={count})",
    "l1": "from spgl1 import spgl1\nx = spgl1(a, b, iscomplex=np.iscomplexobj(b))[0]",
}


def command(trial: Trial) -> Outcome:
    cols = trial.size(tiny=(128, 400), ragged=(500, 1200), large=(1500, 2400))
    a = draw_sensing(trial, cols, ("dense",))
    count = draw_count(trial, a)
    x = spikes(trial, cols, count)
    np.save(trial.folder / "a.npy", a.ours)
    np.save(trial.folder / "b.npy", a.apply(x))
    model = "l1" if trial.dtype.kind == "c" else trial.choose(list(SCRIPTS))
    script = "import numpy as np\na, b = np.load('a.npy'), np.load('b.npy')\n"
    script += SCRIPTS[model].format(count=count) + "\nnp.save('x.npy', x)"
    words = ["a.npy", "b.npy", "-o", "x.npy", "--model", model + f":{count}" * (model == "sparse")]
    return trial.race(
        f"{a.name} {a.shape[0]} x {cols} {trial.dtype}, {model}",
        lambda: trial.command("recover", *words),
        {"spgl1" if model == "l1" else "scikit-learn OMP": lambda: trial.script(script)},
        lambda _: distance_from(x)(np.load(trial.folder / "x.npy")),
        1e-3,
    )


FEATURES = {
    "sparse recovery, Python": functools.partial(sparse, False),
    "sparse recovery of unknown sparsity, Python": functools.partial(sparse, True),
    "batch of sparse recoveries, Python": sparse_batch,
    "recovery of groups, Python": groups,
    "recovery in levels, Python": levels,
    "l1 recovery, Python": constrained_l1,
    "l1 with a penalty, Python": functools.partial(penalised_l1, False),
    "batch of l1 with a penalty, Python": functools.partial(penalised_l1, True),
    "low-rank recovery, Python": low_rank,
    "recovery in a union, Python": union,
    "recovery of tones, Python": tones,
    "recovery through a network, Python": network,
    "recovery by projection, Python": projection,
    "recovery, command": command,
}
