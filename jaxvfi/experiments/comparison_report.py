"""A comparison as a table, beside the papers' figures and against the noise between seeds."""

import math
import statistics
from collections.abc import Sequence

from scipy import stats

from jaxvfi.experiments.comparison import Outcome
from jaxvfi.tables import text_table

_PUBLISHED_ON = ("Vimeo90K", "UCF101", "Adobe240")
# PSNR from EA-Net's Tables II and IV and FastRIFE's Table 2, after each paper's full training.
_PUBLISHED = {
    "eanet_aug": (34.39, 34.97, 31.02),
    "eanet_concat": (34.34, 34.95, 30.97),
    "eanet_two_stream": (34.35, 34.94, 30.99),
    "eanet_no_edge": (33.41, 34.38, 30.78),
    "eanet_no_attention": (34.09, 34.84, 30.83),
    "eanet_no_refinement": (None, None, 30.89),
    "eanet_frame_disc": (34.18, 34.93, 30.96),
    "eanet_edge_disc": (34.22, 34.71, 30.98),
    "eanet_no_disc": (34.15, 34.61, 30.89),
    "eanet_adobe240": (None, None, 31.02),
    "fastrife_gf": (34.18, 34.84, None),
    "fastrife_lk": (33.97, 34.26, None),
    "rife": (35.51, 35.25, None),
}
_LEGEND = "PSNR in dB. Paper: published after full training, so compare the differences and not the levels."
_WITH_NOISE = (
    "±: the standard deviation over seeds. In brackets, the difference from the first row; "
    "* if the noise between seeds does not explain it (t-test, 95%)."
)
_WITHOUT_NOISE = "In brackets, the difference from the first row. With one seed each, its noise is unknown."


def comparison_table(outcomes: Sequence[Outcome]) -> str:
    groups: dict[str, list[Outcome]] = {}
    for outcome in outcomes:
        groups.setdefault(outcome.config, []).append(outcome)
    columns = {
        data: _cells([[outcome.psnr[data] for outcome in group] for group in groups.values()])
        for data in outcomes[0].psnr
    }
    for index, data in enumerate(_PUBLISHED_ON):
        figures = [_PUBLISHED[name][index] if name in _PUBLISHED else None for name in groups]
        if any(figures):
            columns[f"Paper: {data}"] = [f"{figure:.2f}" if figure else "-" for figure in figures]
    runs = [str(len(group)) if group[0].directory else "-" for group in groups.values()]
    table = text_table(
        ("Config", "Seeds", *columns), list(zip(groups, runs, *columns.values(), strict=True)), 1
    )
    return f"{table}\n\n{_LEGEND}\n{_WITH_NOISE if len(outcomes) > len(groups) else _WITHOUT_NOISE}"


def _cells(rows: Sequence[Sequence[float]]) -> list[str]:
    """The noise is taken to be the same for every row, and is pooled over those with several seeds."""
    freedom = sum(len(row) - 1 for row in rows)
    squares = sum(len(row) * statistics.pvariance(row) for row in rows)
    reach = stats.t.ppf(0.975, freedom) * math.sqrt(squares / freedom) if freedom else math.inf
    cells: list[str] = []
    for row in rows:
        cell = f"{statistics.mean(row):.2f}" + (f" ± {statistics.stdev(row):.2f}" if len(row) > 1 else "")
        if cells:
            difference = statistics.mean(row) - statistics.mean(rows[0])
            is_clear = abs(difference) > reach * math.sqrt(1 / len(row) + 1 / len(rows[0]))
            cell += f" ({difference:+.2f}){'*' if is_clear else ' '}"
        cells.append(cell)
    return cells
