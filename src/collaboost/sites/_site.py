"""`Site`: one holder's rows, and the limits on what is said of them."""

import json
from typing import cast

from numpy.typing import ArrayLike

from collaboost._checks import check_count
from collaboost._compute.threads import one_blas_thread
from collaboost._features.table import TableLike, read_table
from collaboost._features.target import target_name
from collaboost._messages import counted
from collaboost._training.sites.thickness import ROWS_PER_PARAMETER
from collaboost.sites import _replies
from collaboost.sites._log import ABOUT, Limits, summary_of
from collaboost.sites._messages import VERSION, FiguresRequest, Message, Plan, Study
from collaboost.sites._rows import PlannedRows, study_rows


class _Refusal(Exception):
    """Its text quotes no row, so it may be sent."""


class Site:
    """The rows of one hospital or bank, which answers requests for sums over them.

    Parameters
    ----------
    X, y : array or dataframe
        As for an estimator's `fit`, with one row for each person.
    min_cell_size : int, default=10
        No value, level or count is sent that belongs to fewer rows.
    min_rows : int, default=30
        With fewer rows, the site refuses to take part.
    max_requests : int, default=200
        It refuses once its log has so many messages. A fit takes at most 40.

    Attributes
    ----------
    log : list of dict
        Every message that it has sent, as data for `json.dumps`.
    error : Exception or None
        What was wrong with its rows, if they caused the last refusal. It is never sent, since
        it may quote a row.

    Examples
    --------
    >>> site = Site([[1.0]] * 40, [0, 1] * 20)
    >>> site.log
    []
    """

    def __init__(
        self,
        X: TableLike,
        y: ArrayLike,
        *,
        min_cell_size: int = 10,
        min_rows: int = 30,
        max_requests: int = 200,
    ) -> None:
        check_count("min_cell_size", min_cell_size, 1)
        check_count("min_rows", min_rows, 1)
        check_count("max_requests", max_requests, 1)
        read_table(X)
        self._X, self._y = X, y
        self.min_cell_size, self.min_rows = int(min_cell_size), int(min_rows)
        self.max_requests = int(max_requests)
        self.log: list[Message] = []
        self.error: Exception | None = None
        self._planned: PlannedRows | None = None

    def answer(self, request: Message) -> Message:
        """The reply to a coordinator's request, which is added to the log."""
        self.error = None
        try:
            with one_blas_thread():
                kind, body = str(request["kind"]), self._body(request)
            text = json.dumps({"kind": kind, "about": ABOUT[kind], **body}, allow_nan=False)
        except (_Refusal, ValueError, TypeError, LookupError) as error:
            self.error = None if isinstance(error, _Refusal) else error
            reason = "Its rows do not suit the request. Its holder has been told why."
            refusal = {"kind": "refusal", "about": ABOUT["refusal"]}
            text = json.dumps(refusal | {"reason": reason if self.error else str(error)})
        self.log.append(json.loads(text))
        return cast(Message, json.loads(text))

    def _body(self, request: Message) -> Message:
        if len(self.log) >= self.max_requests:
            raise _Refusal(f"It has reached its limit of {counted(self.max_requests, 'request')}.")
        if request["kind"] == "description":
            return self._describe(cast(Study, request["study"]))
        asked = cast(FiguresRequest, request)
        rows = self._rows_for(asked["plan"])
        if request["kind"] == "runs":
            return {"columns": _replies.runs(rows)}
        n_asked = _replies.n_parameters(rows, asked["functions"])
        if n_asked * ROWS_PER_PARAMETER > rows.codes.shape[1]:
            raise _Refusal(f"{n_asked:,} parameters are more than a third of its rows.")
        if request["kind"] == "sums":
            return _replies.sums(rows, asked)
        if request["kind"] == "figures":
            return _replies.figures(rows, asked)
        raise _Refusal("It does not know this kind of request.")

    def _check(self, study: Study, n_rows: int) -> None:
        if study["version"] != VERSION:
            raise _Refusal("It runs another version of collaboost's protocol.")
        if n_rows < (least := max(self.min_rows, self.min_cell_size)):
            raise _Refusal(f"It has too few rows: its limit is {least:,}.")

    def _describe(self, study: Study) -> Message:
        data, has_left_out = study_rows(self._X, self._y, study, self.min_cell_size)
        self._check(study, data.n_rows)
        name = target_name(self._y)
        return _replies.description(data, study, self.min_cell_size, has_left_out, name)

    def _rows_for(self, plan: Plan) -> PlannedRows:
        known = self._planned
        if known is None or (known.plan, known.least) != (plan, self.min_cell_size):
            data, _ = study_rows(self._X, self._y, plan["study"], self.min_cell_size)
            self._check(plan["study"], data.n_rows)
            if plan["classes"] and not set(plan["classes"]) >= set(data.target.tolist()):
                raise _Refusal("It has a class that is too rare at every site to be named.")
            known = self._planned = PlannedRows(data, plan, self.min_cell_size)
        return known

    def summary(self) -> str:
        """The log in words, for a data protection officer."""
        return summary_of(self.log, limits_of(self))


def limits_of(site: Site) -> Limits:
    return Limits(
        min_cell_size=site.min_cell_size, min_rows=site.min_rows, max_requests=site.max_requests
    )
