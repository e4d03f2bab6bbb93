"""Draws the README's chart from the last benchmark run: python -m bench.chart"""

import json

from matplotlib.figure import Figure

from bench.report import RESULTS, format_ratio

# Each panel's title, the start of its peers' names, and its rows with their captions.
PANELS = [
    (
        "Loss and gradients, against pytorch-crf",
        "pytorch-crf",
        layer := {
            "loss 32 x 128 x 9": "9 tags",
            "loss 32 x 128 x 17": "17 tags",
            "loss 64 x 64 x 45": "45 tags",
            "loss 8 x 64 x 256": "256 tags",
        },
    ),
    ("The same, against the best jitted JAX", "JAX", layer),
    (
        "Training to sklearn-crfsuite's objective",
        "sklearn-crfsuite",
        {
            "fit chunking, to its objective": "chunks",
            "fit pos, to its objective": "POS tags",
            "fit morphology, to its objective": "morphology",
            "fit ocr, to its objective": "handwriting",
        },
    ),
]


def main():
    rows = json.loads(RESULTS.read_text())
    figure = Figure((10.5, 2.2), layout="constrained")
    for axes, (title, peer, captions) in zip(figure.subplots(1, 3), PANELS, strict=True):
        ratios = [
            min(cost for name, cost, *_ in rows[row] if name.startswith(peer)) / rows[row][0][1]
            for row in captions
        ]
        bars = axes.barh(list(captions.values()), ratios, color="#2a6f97")
        axes.bar_label(bars, list(map(format_ratio, ratios)), padding=3)
        axes.set_title(title, fontsize=10, loc="left")
        axes.set(xticks=[], xlim=(0, 1.2 * max(ratios)))
        axes.invert_yaxis()
        axes.spines[["top", "right", "bottom"]].set_visible(False)
    figure.supxlabel("Times faster, on one thread. Each panel has its own scale.", fontsize=9)
    figure.savefig("docs/speed.png", dpi=110)


if __name__ == "__main__":
    main()
