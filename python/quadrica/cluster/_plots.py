"""Drawing the top of a tree."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..base.plots import axes_or_new, colours, literal
from ._dendrogram import Dendrogram

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def draw_dendrogram(
    tree: Dendrogram, ax: "Axes | None", k: int, most: int, labels: Sequence[object] | None
) -> "Axes":
    from matplotlib.collections import LineCollection

    m = tree.n_rows
    ax = axes_or_new(ax)
    names = range(m) if labels is None else list(labels)
    if len(names) != m:
        raise ValueError(f"labels must name each of {m} rows, got {len(names)}")
    first_drawn = 2 * m - min(most, m)
    first_undone = 2 * m - k

    # From the root down and from left to right, each node with the cluster that it is in.
    tips = []
    cluster_of = {}
    count = 0
    pending: list[tuple[int, int | None]] = [(2 * m - 2, None)]
    while pending:
        node, cluster = pending.pop()
        if cluster is None and node < first_undone:
            cluster = count
            count += 1
        cluster_of[node] = cluster
        if node < first_drawn:
            tips.append(node)
        else:
            pending += [(int(child), cluster) for child in tree.linkage[node - m, 1::-1]]

    place = {node: (float(x), 0.0) for x, node in enumerate(tips)}
    palette = colours(count)
    links = []
    shades = []
    for node in range(first_drawn, 2 * m - 1):
        left, right, height, _ = tree.linkage[node - m]
        x0, y0 = place[int(left)]
        x1, y1 = place[int(right)]
        cluster = cluster_of[node]
        place[node] = (x0 + x1) / 2, height
        links.append([(x0, y0), (x0, height), (x1, height), (x1, y1)])
        shades.append("0.4" if cluster is None else palette[cluster])
    ax.add_collection(LineCollection(links, colors=shades))
    texts = [literal(names[n]) if n < m else f"({tree.linkage[n - m, 3]:.0f})" for n in tips]
    ax.set_xticks(range(len(tips)), texts, rotation=90, fontsize="small")
    top = place[2 * m - 2][1] * 1.05 or 1
    ax.set(xlim=(-1, len(tips)), ylim=(0, top), ylabel="height")
    heading = literal(getattr(labels, "name", None) or "row")
    ax.set_xlabel(f"{heading}, or (rows in the branch)" if m > most else heading)
    return ax
