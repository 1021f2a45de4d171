"""What a tree asks about: principal components, then ranges, then categories."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from threeway_core import sql
from threeway_core.expression_sql.terms import Term
from threeway_core.model.kinds import Model


@dataclass(frozen=True)
class Feature:
    """A value that a tree's node may test."""

    label: str
    sql: str  # a number or, for a category, the position of its level, from 1
    levels: Sequence[str] = ()


def principal_components(standard: Any, wanted: int | None) -> list[Model]:
    """The principal components of standardised columns.

    There are as many as `wanted`, or else those with an eigenvalue of 1 or more.
    """
    import numpy as np
    from sklearn.decomposition import PCA

    if not standard.any():
        return []
    analysis, cases = PCA(svd_solver="covariance_eigh").fit(standard), len(standard)
    eigenvalues = analysis.explained_variance_ * (cases - 1) / cases  # of the correlations
    kept = wanted or max(1, int((eigenvalues >= 1 - 1e-9).sum()))
    components = []
    for eigenvalue, vector in zip(eigenvalues[:kept], analysis.components_, strict=False):
        if eigenvalue > 1e-9:  # any other is rounding noise
            # An eigenvector's sign is arbitrary, so its largest entry is made positive.
            signed = vector * np.sign(vector[np.abs(vector).round(9).argmax()])
            components.append(
                {
                    "eigenvalue": float(eigenvalue),
                    "vector": signed.tolist(),
                    "loadings": (signed * np.sqrt(eigenvalue)).tolist(),
                }
            )
    return components


def component_sql(model: Model, component: Model, values: Sequence[Term]) -> str:
    """SQL for an item's score on a component, from its unstandardised `values`."""
    return " + ".join(
        f"{sql.literal(weight / spread)} * ({value} - {sql.literal(mean)})"
        for weight, value, mean, spread in zip(
            component["vector"], values, model["means"], model["spreads"], strict=True
        )
    )


def component_text(component: Model, labels: Sequence[str]) -> str:
    """A component's loadings and eigenvalue, in words."""
    loadings = zip(component["loadings"], labels, strict=True)
    listed = ", ".join(f"{label} {loading:.3f}" for loading, label in loadings)
    return f"{listed} (eigenvalue {component['eigenvalue']:.3f})"
