"""Draw the pictures of Zheng et al. as PNG."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from numpy import ndarray

from relext_core.papers.studies import REPRESENTATIONS, Clustered


def _png(figure: Figure) -> bytes:
    figure.savefig(out := BytesIO(), format="png", dpi=90, metadata={"Software": None})
    return out.getvalue()


def tsne_plots(results: dict[str, Clustered], classes: Sequence[str]) -> bytes:
    """Draw four t-SNE plots. A relation's two directions, adjacent in `classes`, share a hue."""
    figure = Figure((11, 8.5), layout="constrained")
    colours = dict(zip(classes, np.resize(np.arange(20), len(classes)), strict=True))
    for axes, (key, result) in zip(figure.subplots(2, 2).flat, results.items(), strict=True):
        part, representation = key.split()
        points, labels = np.array(result.points), np.array(result.labels)
        for name in classes:
            colour = "black" if name == "Other" else colormaps["tab20"](colours[name])
            size = 2 if name == "Other" else 7
            axes.scatter(*points[labels == name].T, s=size, color=colour, label=name, linewidths=0)
        axes.set(title=f"{REPRESENTATIONS[representation]}, {part} set", xticks=[], yticks=[])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center", markerscale=3)
    return _png(figure)


def confusion_plot(shares: ndarray, classes: Sequence[str]) -> bytes:
    """Draw a confusion matrix whose columns are the true classes."""
    figure = Figure((9, 8), layout="constrained")
    axes, places = figure.subplots(), range(len(classes))
    figure.colorbar(axes.imshow(shares, cmap="Blues", vmin=0, vmax=1), shrink=0.6)
    axes.set_xticks(places, classes, rotation=60, ha="right", rotation_mode="anchor")
    axes.set_yticks(places, classes)
    axes.set(xlabel="Dataset", ylabel="Predicted")
    for row, column in np.argwhere(shares >= 0.015):
        share = shares[row, column]
        colour = "white" if share > 0.5 else "black"
        axes.text(column, row, f"{100 * share:.0f}", ha="center", va="center", size=8, color=colour)
    return _png(figure)
