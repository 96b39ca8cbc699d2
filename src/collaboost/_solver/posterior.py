"""The smooth model: a normal prior on every coefficient, and what the rows make of it."""

from collections.abc import Iterable, Iterator, Sequence
from math import prod

import numpy as np

from collaboost._arrays import Floats
from collaboost._compute.threads import ThreadPool
from collaboost._solver.basis import Block, Kind
from collaboost._solver.inverses import Inverses, times
from collaboost._solver.newton import Design, Prior, minimise
from collaboost._solver.sums import Noise, Scores, Sums, times_counted
from collaboost._solver.tables import Table, shape_of

# The prior variance of each kind of block, before any row is seen.
USUAL_VARIANCES = {
    Kind.LINE: 0.06,
    Kind.BEND: 0.03,
    Kind.FINE: 0.03,
    Kind.SPIKE: 0.03,
    Kind.JUMP: 0.1,
    Kind.LEVELS: 0.1,
    Kind.PRODUCT: 0.06,
    Kind.SURFACE: 0.01,
    Kind.SEASON: 3.0,
}
# The standard deviations of log variances: of a kind's about the usual, and of a block's about it.
KIND_SPREAD, BLOCK_SPREAD = 1.2, 1.5
CLEAR, MOST_CLARITY = 1.5, 2.5
SEPARABLE = 7  # times less doubt about the classes than a constant leaves
INTERCEPT_VARIANCE = 1e4
VARIANCE_STEPS, MOST_UPDATES = 2, 5
# As a log-likelihood: a smaller gain is not worth another pass over the rows.
TOLERANCE = 0.02
# Terms of columns that add up to another could cancel at no cost, and would then swing far on an
# odd row. So they are shrunk by this share, or by less once the loss has fallen so many times.
RIDGE, NEARLY_EXACT = 0.001, 20
# The marginal effects come from the same rows, which therefore overrate them as a prior mean.
MARGINAL_TRUST = 0.5


class SmoothTerm:
    """A table's functions, in blocks, with their coefficients."""

    def __init__(self, table: Table, n_outputs: int, unused: Iterable[Block] = ()) -> None:
        self.table, self.unused = table, iter(unused)
        self.basis: Floats = np.empty((prod(shape_of(table)), 0))
        self.coefficients: Floats = np.empty((0, n_outputs))
        self.marginal: Floats = np.empty((0, n_outputs))  # the coefficients with no other term
        self.prior_mean: Floats = np.empty((0, n_outputs))
        self.kinds, self.sizes = list[Kind](), list[int]()
        self.log_variances: Floats = np.empty(0)  # by block
        self.freedom: Floats = np.empty(0)  # by block, its effective number of coefficients
        self.jumps = list[int]()  # the cells that a step follows
        self.dispersion = 1.0  # the variance of its gradient, over its hessian
        self.first_excess = 0.0  # of its dispersion over the usual, before it was fitted
        self.own_evidence = 0.0  # with no other term in the model
        self.chance_fit = 0.0  # how much of its fit may be luck, given that it was kept
        self.is_required = False
        self.n_fixed = 0  # its first blocks, whose variances are not learnt

    def add(self, block: Block, log_variance: float) -> None:
        size = block.functions.shape[1]
        self.basis = np.hstack([self.basis, block.functions])
        added = np.zeros((size, self.coefficients.shape[1]))
        self.coefficients = np.vstack([self.coefficients, added])
        self.marginal = np.vstack([self.marginal, added])
        self.prior_mean = np.vstack([self.prior_mean, added])
        self.kinds.append(block.kind)
        self.sizes.append(size)
        self.log_variances = np.append(self.log_variances, log_variance)
        self.freedom = np.append(self.freedom, 0.0)

    @property
    def variances(self) -> Floats:
        """By function."""
        return np.exp(self.log_variances).repeat(self.sizes)

    @property
    def values(self) -> Floats:
        return self.basis @ self.coefficients

    @property
    def finest(self) -> int:
        """The last of its smooth blocks."""
        return max(i for i, kind in enumerate(self.kinds) if kind not in (Kind.JUMP, Kind.SPIKE))

    def has_a_level_for(self, n_rows: float) -> bool:
        """For each of so many rows."""
        return any(not c.is_ordered and np.count_nonzero(c.weights) >= n_rows for c in self.table)


class Posterior:
    """Its terms change in place. `update` must follow any that are added or refined."""

    design: Design
    inverses: Inverses  # Times a term's dispersion, they are covariances.
    noise: Noise
    _ridge: Floats  # by function
    was_far: bool  # whether the last update started too far from the fit to learn any variance

    def __init__(self, sums: Sums, threads: ThreadPool, clarity: float = 1.0) -> None:
        """`clarity` is a constant's loss over a rough model's. Where it is high, a few shapes
        tend to be far stronger than the rest, so each is freer to find its own variance."""
        self.spreads = np.full(len(Kind), BLOCK_SPREAD * np.clip(clarity / CLEAR, 1, MOST_CLARITY))
        self.spreads[[Kind.LEVELS, Kind.PRODUCT]] = BLOCK_SPREAD
        self.sums, self.threads, self.clarity = sums, threads, clarity
        self.terms = list[SmoothTerm]()
        self.intercept: Floats = np.zeros((1, sums.n_outputs))
        self.log_variances: Floats = np.log([USUAL_VARIANCES[kind] for kind in Kind])
        self.dispersion, self.ridge_share = 1.0, RIDGE
        self.first_noise: Noise | None = None  # at the scores that it started from
        self._lay_out()

    def _lay_out(self) -> None:
        tables = [(), *(term.table for term in self.terms)]
        self.design = Design(tables, [np.ones((1, 1)), *(term.basis for term in self.terms)])

    def __iter__(self) -> Iterator[tuple[SmoothTerm, slice]]:
        """Each term, and the places of its coefficients among all."""
        return zip(self.terms, self.design.slices[1:])

    @property
    def coefficients(self) -> Floats:
        return np.concatenate([self.intercept, *(term.coefficients for term in self.terms)])

    @property
    def scores(self) -> Scores:
        return self.design.scores(self.coefficients)

    @property
    def n_functions(self) -> int:
        return sum(term.basis.shape[1] for term in self.terms)

    @property
    def freedom(self) -> float:
        return self.sums.n_outputs + sum(float(term.freedom.sum()) for term in self.terms)

    @property
    def loss(self) -> float:
        """As a log-likelihood."""
        return self.sums.log_likelihood(self.noise.deviance, self.dispersion)

    @property
    def explained(self) -> float:
        """A constant's loss over this model's."""
        return (self.first_noise or self.noise).deviance / max(self.noise.deviance, 1e-300)

    @property
    def separation(self) -> float:
        """Above 1 if classes are nearly separable, and the more so the less doubt is left."""
        if self.first_noise is None or not self.sums.has_known_dispersion:
            return 1.0
        return max(1.0, self.first_noise.hessian / max(SEPARABLE * self.noise.hessian, 1e-300))

    @property
    def prior(self) -> Prior:
        """The normal one, together with the ridge."""
        means, penalties = self._normal_prior
        both = penalties + self._ridge
        return Prior(means * (penalties / both)[:, None], both)

    @property
    def _normal_prior(self) -> Prior:
        penalties = (term.dispersion / term.variances for term in self.terms)
        return Prior(
            means=np.concatenate([0 * self.intercept, *(term.prior_mean for term in self.terms)]),
            penalties=np.concatenate([[self.dispersion / INTERCEPT_VARIANCE], *penalties]),
        )

    def usual_spread(self, n_columns: int) -> float:
        """The prior's standard deviation for the values of a new curve or pair."""
        kinds = [Kind.LINE, Kind.BEND] if n_columns == 1 else [Kind.PRODUCT, Kind.SURFACE]
        return float(np.sqrt(np.exp(self.log_variances[kinds]) @ [1, 3]))

    def _store(self, coefficients: Floats) -> None:
        self.intercept = coefficients[:1]
        for term, own in self:
            term.coefficients = coefficients[own]

    def update(self, n_variance_steps: int = VARIANCE_STEPS) -> float:
        """Learn the variances on the loss's quadratic model, and then fit the loss itself.

        It returns how much changed, as a log-likelihood.
        """
        self._lay_out()
        start, gram = self.coefficients, self.sums.gram(self.scores, self.design.bases)
        self.noise, before = gram.noise, self.dispersion
        hessians = np.einsum("kii->ik", gram.matrices).astype(float)
        self._find_dispersions(gram.squares, hessians.sum(axis=1))
        fitted = times(gram.matrices, start)
        self._ridge = self._ridge_shares(float(np.vdot(start, fitted))) * hessians.mean(axis=1)
        gradient = self.design.by_function(gram.gradient)
        for n_left in range(n_variance_steps, -1, -1):
            prior = self._normal_prior
            self.inverses = Inverses(gram.matrices, prior.penalties + self._ridge, self.threads)
            if n_variance_steps:
                prior = self._with_learnt_means(prior, gradient + fitted)
            step = self.inverses.times(gradient + prior.pull(start) - self._ridge[:, None] * start)
            self.was_far = self._is_far(step, gradient)
            moves = n_left > 0 and not self.was_far
            if self.terms:
                self._learn_variances(start + step, prior, moves)
            if not (moves and self.terms):
                break
        tolerance = TOLERANCE * self.dispersion * (1 + start.size / 100)
        found = minimise(
            self.sums,
            self.design,
            self.prior,
            self.inverses.times,
            start,
            tolerance,
            None,
            gradient,
        )
        self._store(found.coefficients)
        return found.gain / self.dispersion + 10 * abs(float(np.log(self.dispersion / before)))

    def _is_far(self, step: Floats, gradient: Floats) -> bool:
        """A quadratic model that promises to gain more than the whole loss is far from true."""
        promise = np.vdot(step, gradient) / 2 / self.dispersion
        return self.sums.has_known_dispersion and bool(promise > self.loss)

    def _ridge_shares(self, squared_scores: float) -> Floats:
        """By function. Levels need none, since they have no bends to trade with each other."""
        of_numbers = [any(c.means is not None for c in table) for table in self.design.tables]
        explained = max(self.explained, 1)
        if not self.sums.has_known_dispersion:
            # A robust loss understates a huge effect, and its gradient could not resist the ridge.
            noise = max(self.noise.hessian * self.dispersion, 1e-300)
            explained = max(explained, squared_scores / noise)
        share = self.ridge_share * min(1.0, NEARLY_EXACT / explained)
        return np.where(of_numbers, share, 0.0).repeat(np.diff(self.design.starts))

    def settle(self) -> None:
        """Fit the coefficients and the noise again, with the variances as they are."""
        for _ in range(MOST_UPDATES):
            if self.update(0) < 2 + 0.01 * self.loss:
                break

    def _find_dispersions(self, squares: Floats, hessians: Floats) -> None:
        """A term's is larger where its rows are noisier, heavier, or alike within groups."""
        noise, first = self.noise, self.first_noise or self.noise
        self.first_noise, total = first, max(noise.hessian, 1e-300)
        if self.sums.has_known_dispersion:
            self.dispersion = usual = noise.expected_squares / total or 1.0
        else:
            # One more row, with a guess at the noise, stands in where the fit leaves no residual.
            guess = (first.squares / first.hessian or 1.0) / 10
            guess = min(guess, noise.expected_squares / total or np.inf)
            usual, n_left = noise.squares / total, max(noise.n_rows - self.freedom, 0)
            self.dispersion = (usual * noise.n_rows + guess) / (n_left + 1)
            if noise is first:  # All is noise to a constant, and would explain every effect away.
                self.dispersion = guess
            elif noise.expected_squares and any(
                t.has_a_level_for(noise.n_rows) for t in self.terms
            ):
                # As in a summed tariff. Nothing tells more noise than the loss expects from effect.
                self.dispersion = noise.expected_squares / total
        for term, own in self:
            excess = squares[own].sum() / max(hessians[own].sum() * usual, 1e-300)
            term.first_excess = term.first_excess or max(1.0, excess)
            # Until a term is fitted, its own effect would pass for noise.
            is_fitted = self.sums.has_known_dispersion or term.freedom.any()
            term.dispersion = self.dispersion * (max(1.0, excess) if is_fitted else 1)

    def _with_learnt_means(self, prior: Prior, target: Floats) -> Prior:
        """One share of every term's marginal effect, chosen by the marginal likelihood.

        Few rows cannot tell correlated columns apart. With this prior each takes a part of their
        common effect, in its own direction, where a prior mean of 0 lets chance turn some round.
        """
        marginal = np.concatenate([0 * self.intercept, *(term.marginal for term in self.terms)])
        pull = prior.penalties[:, None] * marginal
        followed = self.inverses.times(pull)
        share = np.vdot(followed, target) / max(float(np.vdot(pull, marginal - followed)), 1e-100)
        means = MARGINAL_TRUST * float(np.clip(share, 0, 1)) * marginal
        for term, own in self:
            term.prior_mean = means[own]
        return prior._replace(means=means)

    def _learn_variances(self, coefficients: Floats, prior: Prior, moves: bool) -> None:
        """MacKay's update (1992), first for each kind of block and then for each block."""
        kinds = np.concatenate([term.kinds for term in self.terms])
        logs = np.concatenate([term.log_variances for term in self.terms])
        firsts = np.cumsum([1, *(size for term in self.terms for size in term.sizes)])[:-1]
        shrinkage = self.inverses.diagonals * prior.penalties[:, None]
        freedom = np.add.reduceat((1 - shrinkage).sum(axis=1), firsts).clip(0)
        freedom /= times_counted(self.sums.n_outputs)
        if moves:
            is_learnt = np.concatenate([np.arange(len(t.sizes)) >= t.n_fixed for t in self.terms])
            by_function = np.square(coefficients - prior.means).sum(axis=1)
            squares = np.add.reduceat(by_function, firsts) / np.exp(logs)
            seen, due = (
                np.bincount(kinds, each * is_learnt, len(Kind)).astype(float)
                for each in (squares, freedom)
            )
            away = self.log_variances - np.log([USUAL_VARIANCES[kind] for kind in Kind])
            shared = _step(seen, due, away - np.average(away, weights=due + 1), KIND_SPREAD)
            away = logs - self.log_variances[kinds]
            own = _step(squares / np.exp(shared[kinds]), freedom, away, self.spreads[kinds])
            self.log_variances = self.log_variances + shared
            logs = np.where(is_learnt, logs + shared[kinds] + own, logs)
        ends = np.cumsum([len(term.sizes) for term in self.terms]).tolist()
        for term, first, stop in zip(self.terms, [0, *ends], ends):
            term.log_variances, term.freedom = logs[first:stop], freedom[first:stop]

    def remove(self, terms: Sequence[SmoothTerm]) -> None:
        """The others take over what they can, by the quadratic model."""
        coefficients, zeros = self.coefficients, np.r_[tuple(own for t, own in self if t in terms)]
        pulls, kept = np.zeros_like(coefficients), np.delete(np.arange(len(coefficients)), zeros)
        removed = coefficients[zeros].T[:, :, None]
        pulls[zeros] = np.linalg.solve(self.inverses.among(zeros), removed)[:, :, 0].T
        coefficients -= self.inverses.times(pulls)
        self.terms = [term for term in self.terms if term not in terms]
        self.inverses, self._ridge = self.inverses.of_only(kept), self._ridge[kept]
        self._lay_out()
        self._store(coefficients[kept])

    def change_bases(self, bases: Sequence[Floats]) -> None:
        """By term, to what the sums took each one for."""
        for term, basis in zip(self.terms, bases):
            term.basis = basis
        self._lay_out()

    def with_terms(self, terms: list[SmoothTerm]) -> "Posterior":
        """One that starts from this intercept and noise."""
        other = Posterior(self.sums, self.threads)
        other.terms, other.intercept = terms, self.intercept
        other.dispersion, other.first_noise = self.dispersion, self.first_noise
        return other


def _step(seen: Floats, due: Floats, away: Floats, spread: Floats | float) -> Floats:
    """The change in a log variance that is `away` from the mean of its own normal prior."""
    damping = 2 / spread**2
    rise, fall = damping * (1 + (-away).clip(0)), damping * (1 + away.clip(0))
    return np.asarray(np.log((seen + rise) / (due + fall)))
