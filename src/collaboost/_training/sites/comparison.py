"""How the sites differ, from the sums that the fit ended with."""

import numpy as np

from collaboost._arrays import Floats
from collaboost._solver.inverses import Inverses
from collaboost._solver.posterior import Posterior
from collaboost._solver.sparse import SparseModel, SparseTerm, stretches
from collaboost._solver.sums import Scores
from collaboost._solver.tables import Layout
from collaboost._training.sites.sums import SiteSums


def covariances(sums: SiteSums, smooth: Posterior, sparse: SparseModel) -> list[Floats]:
    """By site, between its functions: what gives a row's score with that row left out.

    The intercept's own share is taken off, or a constant would rank the rows the wrong way round.
    """
    projected = sums.projected(smooth.design.tables, smooth.design.bases)
    inverses = stretches(smooth, sparse) * smooth.inverses.rows(slice(None))
    found: list[Floats] = []
    for at, each in zip(sums.slices, sums.model.expansions):
        own = projected[at]
        if not sums.loss.has_intercept:  # Only a row's difference from its site's mean counts.
            own[0] = -each.matrices[0, 0, 1:] @ own[1:] / max(each.matrices[0, 0, 0], 1e-300)
        covariance = own @ inverses @ own.T
        covariance[:, 0, 0] -= sums.loss.has_intercept / np.maximum(sums.model.hessians, 1e-300)
        found.append(covariance)
    return found


def without_each_site(sums: SiteSums, smooth: Posterior, sparse: SparseModel) -> list[Scores]:
    """As `fold_scores`, by one Newton step. The terms were still chosen with every site in view."""
    design, final = smooth.design, sparse.posterior.scores
    projected, gradients = sums.projected(design.tables, design.bases), sums.site_gradients(final)
    matrices = [sums.site_matrices(projected, site) for site in range(len(sums.sites))]
    whole = np.sum(matrices, axis=0)
    layout = Layout([*final.layout.tables, *design.tables])
    stretch, found = stretches(smooth, sparse), []
    for at, own in zip(sums.slices, matrices):
        inverses = Inverses(whole - own, smooth.prior.penalties)
        step = inverses.times(-projected[at].T @ gradients[at])
        change = design.scores(stretch * step).values
        found.append(Scores(layout, np.vstack([final.values, change])))
    return found


def site_values(sums: SiteSums, sparse: SparseModel, term: SparseTerm) -> dict[int, Floats]:
    """By site that can tell, points × outputs: how much the term would change to suit that site,
    which has an intercept of its own while the other terms stay as they are."""
    refit, gradients = term.refit, sums.site_gradients(sparse.posterior.scores)
    projected = sums.projected([(), refit.table], [np.ones((1, 1)), refit.basis])
    penalties = refit.dispersion * np.append(1e-6, 1 / refit.variances)
    found: dict[int, Floats] = {}
    for number, (site, at) in enumerate(zip(sums.sites, sums.slices)):
        if refit.table[0].index in site.curves:
            inverses = Inverses(sums.site_matrices(projected, number), penalties)
            change = inverses.times(projected[at].T @ gradients[at])[1:]
            found[number] = term.values_of(change) - projected[at][0, 1:] @ change
    return found
