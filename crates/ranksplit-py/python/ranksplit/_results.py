"""The results that are neither models nor blocks."""

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import _native
from ._arrays import Array
from ._tensor import Path

if TYPE_CHECKING:
    from ._model import Model


@dataclass(repr=False)
class Page:
    """A self-contained HTML page, which a notebook shows.

    Attributes:
        html: Its text.
        summary: The figures behind it, as ``ranksplit --json`` prints them.
    """

    html: str
    summary: dict[str, Any]

    def save(self, path: Path) -> None:
        """Writes the page to a name that ends in ``.html``."""
        _native.save_page(path, self.html)

    def save_figures(self, directory: Path) -> None:
        """Writes each chart as a standalone SVG file. The directory is created if necessary."""
        _native.save_figures(directory, self.html)

    def __repr__(self) -> str:
        return f"<Page of {len(self.html):,} characters>"

    def _repr_html_(self) -> str:
        # A frame keeps the page's styles out of the notebook.
        style = "width: 100%; height: 40em; border: 0; resize: vertical"
        return f'<iframe sandbox style="{style}" srcdoc="{html.escape(self.html)}"></iframe>'


@dataclass(repr=False, eq=False)
class Comparison:
    """How well two models match, with an entry for each component of the one that has fewer.

    Attributes:
        factor_match_score: 1 for equal models, up to order, sign and phase.
        permutation: The matching component of the other model.
        angular_error_db: ``−10·log10(angle²)`` between matched columns, with a row for each mode
            that was compared.
        congruence: The absolute value of Tucker's congruence, in the same layout.
    """

    factor_match_score: float
    permutation: list[int]
    angular_error_db: Array
    congruence: Array
    _table: str

    def __repr__(self) -> str:
        return self._table.rstrip()


@dataclass(repr=False)
class RankSelection:
    """The evidence for each rank, and a suggestion.

    Attributes:
        suggested: The rank to use.
        reason: Why, in plain words.
        ranks: A row for each rank, fit for ``pandas.DataFrame``. What was not measured is None.
        page: The same with plots, and the loadings at each rank.
        models: The model of each rank that was fitted, by its rank.
    """

    suggested: int
    reason: str
    ranks: list[dict[str, Any]]
    page: Page
    models: "dict[int, Model]"
    _table: str

    def __repr__(self) -> str:
        return self._table.rstrip()

    def _repr_html_(self) -> str:
        return self.page._repr_html_()


@dataclass(repr=False, eq=False)
class Validation:
    """Whether halves of the samples give the same components.

    Attributes:
        passed: Whether every congruence is above 0.95.
        min_congruence: The lowest of them.
        congruence: Tucker's congruence, as pairs of halves × the other modes × components.
        page: The halves' loadings, laid over each other.
    """

    passed: bool
    min_congruence: float
    congruence: Array
    page: Page
    _table: str

    def __repr__(self) -> str:
        return self._table.rstrip()

    def _repr_html_(self) -> str:
        return self.page._repr_html_()
