"""Pictures of a model, drawn with matplotlib.

Each function draws on `ax`, or else on a new pyplot figure of a fitting size, and returns the Axes.

matplotlib's default font lacks some scripts, such as Chinese. Set its ``font.family``, or have the
command write ``.svg``, whose text your viewer draws.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from fastcrf._escaping import visible
from fastcrf._extras import needs_extra
from fastcrf.chain.schemes import in_reading_order
from fastcrf.encoding.reader import token_texts
from fastcrf.encoding.targets import Label
from fastcrf.evaluation.report import Report
from fastcrf.model.model import Model, contents_of, layout_of

with needs_extra("plot"):
    import matplotlib
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.ticker import MaxNLocator

__all__ = ["confusion", "marginals", "top_features", "training_curve", "transitions"]

# The most that stay legible.
_MAX_LABELS = 60
_MAX_TOKENS = 80
_MAX_FEATURES = 100
_MAX_WITH_COUNTS = 25  # labels

_FOR, _AGAINST, _PATH = "#2166ac", "#b2182b", "#f28e2b"


def transitions(model: Model, *, ax: Axes | None = None) -> Axes:
    """The weight of each label after each other one. Forbidden transitions are grey.

    Of more than 60 labels, those with the strongest transitions are shown.

    Examples
    --------
    >>> import fastcrf
    >>> model = fastcrf.train([["Ada", "sings"]], [["NAME", "VERB"]], templates="words")
    >>> transitions(model).figure.savefig("transitions.png")
    """
    chain, labels = _checked(model).chain, model.labels
    allowed = True if chain.constraints is None else chain.constraints.transitions
    scores = np.where(allowed, chain.transitions, np.nan)
    sizes = np.where(np.isfinite(scores), abs(scores), 0)
    shown = in_reading_order(labels, np.argsort(-sizes.sum(0) - sizes.sum(1))[:_MAX_LABELS])
    side = max(0.22 * len(shown), 2.5) + 0.08 * _longest(labels)
    ax = _axes(ax, side + 1.8, side + 0.9)
    limit, colours = sizes.max() or 1, matplotlib.colormaps["RdBu"].with_extremes(bad="0.75")
    image = ax.imshow(scores[np.ix_(shown, shown)], cmap=colours, vmin=-limit, vmax=limit)
    _name_ticks(ax.xaxis, (labels[tag] for tag in shown), rotation=90)
    _name_ticks(ax.yaxis, (labels[tag] for tag in shown))
    title = "Transitions" + _part(len(shown), len(labels), "labels")
    ax.set(title=title + ("" if np.all(allowed) else "; grey is forbidden"))
    ax.set(xlabel="to", ylabel="from")
    ax.figure.colorbar(image, ax=ax, label="weight", shrink=0.8)
    return ax


def marginals(model: Model, sequence: Any, *, ax: Axes | None = None, known: Any = None) -> Axes:
    """Each token's probability of each label, with the best path through them.

    `sequence` and `known` are each one item of what `Model.predict` takes. The first 80 tokens are
    shown. Of more than 12 labels, those that never reach 1% are left out.
    """
    sequence, known = (list(x) if isinstance(x, Iterator) else x for x in (sequence, known))
    known = None if known is None else [known]
    (chances,) = _checked(model).predict_proba([sequence], known=known)
    (best,) = model.predict([sequence], known=known)
    if not best:
        raise ValueError("the sequence has no tokens to plot")
    labels, chances = model.labels, chances[:_MAX_TOKENS]
    path = [labels.index(label) for label in best[:_MAX_TOKENS]]
    peaks = chances.max(axis=0)
    peaks[path] = 2
    count = len(labels) if len(labels) <= 12 else (peaks >= 0.01).sum()
    shown = in_reading_order(labels, np.argsort(-peaks)[: min(count, _MAX_TOKENS)])
    tokens = token_texts(sequence, layout_of(model))[: len(path)] or range(len(path))

    is_upright = _longest(tokens) <= 2
    width = max((0.2 if is_upright else 0.4) * len(path), 3.5) + 1.3 + 0.08 * _longest(labels)
    ax = _axes(ax, width, max(0.26 * len(shown), 1.2) + 0.8 + 0.06 * _longest(tokens))
    image = ax.imshow(chances[:, shown].T, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    ax.plot([shown.index(tag) for tag in path], "o-", color=_PATH, markersize=4, linewidth=1.2)
    slant = {} if is_upright else {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    _name_ticks(ax.xaxis, tokens, **slant)
    _name_ticks(ax.yaxis, (labels[tag] for tag in shown))
    ax.set(title="Probabilities and the best path" + _part(len(path), len(best), "tokens"))
    ax.figure.colorbar(image, ax=ax, label="probability", pad=0.02)
    return ax


def training_curve(model: Model, *, ax: Axes | None = None) -> Axes:
    """The objective at each iteration, and the accuracy on development data if there was any."""
    if not (history := _checked(model).history):
        raise ValueError("the model has no history of its training")
    ax = _axes(ax, 6.4, 3.8)
    steps, marker = [each.iteration for each in history], "o" if len(history) < 20 else ""
    losses = [each.loss for each in history]
    ax.plot(steps, losses, color=_FOR, marker=marker)
    is_steep = 0 < 10 * min(losses) < max(losses)
    ax.set(title="Training", xlabel="iteration", yscale="log" if is_steep else "linear")
    ax.set_ylabel("objective", color=_FOR)
    ax.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    ax.grid(alpha=0.3)
    if history[-1].dev_accuracy is not None:
        right = ax.twinx()
        accuracy = [100 * (each.dev_accuracy or 0) for each in history]
        right.plot(steps, accuracy, color=_PATH, marker=marker)
        right.set_ylabel("development accuracy (%)", color=_PATH)
    return ax


def top_features(
    model: Model, *, n: int = 20, label: Label | None = None, ax: Axes | None = None
) -> Axes:
    """The `n` state and edge features of the largest weight, at most 100, for a `label` or all."""
    if not 1 <= n <= _MAX_FEATURES:
        raise ValueError(f"a plot can show from 1 to {_MAX_FEATURES} features, got {n}")
    contents = contents_of(_checked(model))
    features: list[tuple[Any, ...]] = [*contents.strongest_features(n, label)]
    features += contents.strongest_edge_features(n, label)
    features = sorted(features, key=lambda feature: -abs(feature[-1]))[:n]
    names = [f"{_short(name)} \u2192 {', '.join(map(_short, of))}" for name, *of, _ in features]
    weights = [feature[-1] for feature in features]
    ax = _axes(ax, 4.5 + 0.08 * max(map(len, names), default=0), 0.24 * len(names) + 1.1)
    ax.barh(range(len(names)), weights, color=[_FOR if each > 0 else _AGAINST for each in weights])
    ax.set_yticks(range(len(names)), names, parse_math=False, usetex=False)
    ax.axvline(0, color="0.3", linewidth=0.8)
    ax.set(title="Strongest features", xlabel="weight", ylim=(len(names) - 0.4, -0.6))
    return ax


def confusion(report: Report, *, ax: Axes | None = None) -> Axes:
    """What each true label was predicted as, from the report of `fastcrf.evaluate`.

    Colours are shares of the true label's tokens. Of more than 60 labels, those that are in the
    most mistakes are shown.
    """
    if not isinstance(report, Report):
        raise TypeError(f"expected what fastcrf.evaluate returns, got {type(report).__name__}")
    labels, counts = report.labels, report.confusion
    if not labels:
        raise ValueError("there is no labelled token to plot")
    mistakes = counts.sum(axis=0) + counts.sum(axis=1) - 2 * counts.diagonal()
    shown = np.sort(np.argsort(-mistakes, kind="stable")[:_MAX_LABELS])
    totals, counts = counts.sum(axis=1)[shown, None], counts[np.ix_(shown, shown)]
    shares, has_counts = counts / np.maximum(totals, 1), len(shown) <= _MAX_WITH_COUNTS
    side = max((0.45 if has_counts else 0.22) * len(shown), 2.5) + 0.08 * _longest(labels)
    ax = _axes(ax, side + 1.8, side + 0.9)
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for i, j in np.argwhere(counts) if has_counts else []:
        colour = "white" if shares[i, j] > 0.6 else "black"
        ax.text(j, i, str(counts[i, j]), ha="center", va="center", color=colour, fontsize=8)
    _name_ticks(ax.xaxis, (labels[at] for at in shown), rotation=90)
    _name_ticks(ax.yaxis, (labels[at] for at in shown))
    ax.set(title="Confusion" + _part(len(shown), len(labels), "labels"))
    ax.set(xlabel="predicted", ylabel="true")
    ax.figure.colorbar(image, ax=ax, label="share of the true label", shrink=0.8)
    return ax


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    if ax is None:
        from matplotlib import pyplot

        return pyplot.subplots(figsize=(width, height), layout="constrained")[1]
    return ax


def _checked(model: Model) -> Model:
    if not isinstance(model, Model):
        raise TypeError(
            f"expected a fastcrf.Model, such as an estimator's model_, got {type(model).__name__}"
        )
    return model


def _name_ticks(axis: Axis, names: Iterable[object], **style: Any) -> None:
    """Without this, matplotlib reads a name with two dollar signs as mathematics."""
    texts = list(map(_short, names))
    axis.set_ticks(range(len(texts)), texts, parse_math=False, usetex=False, **style)


def _short(name: object) -> str:
    text = visible(name)
    return text if len(text) <= 40 else text[:39] + "\u2026"


def _longest(names: Iterable[object]) -> int:
    return max(len(_short(name)) for name in names)


def _part(shown: int, total: int, things: str) -> str:
    return f" ({shown} of {total:,} {things})" * (shown < total)
