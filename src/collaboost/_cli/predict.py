"""`collaboost predict`."""

from enum import StrEnum
from typing import Annotated

import collaboost
from collaboost._cli.option_groups import option
from collaboost._cli.options import (
    Data,
    Jobs,
    Keep,
    Model,
    Offset,
    Output,
    Positive,
    Reading,
    Scheduler,
    Strict,
)
from collaboost._cli.output import (
    check_output,
    say,
    stream_to,
)
from collaboost._messages import counted

Coverage = Annotated[
    float | None, option(None, "Add intervals that hold this share of targets.", metavar="SHARE")
]
Threshold = Annotated[
    float | None, option(None, "Predict the event above this probability.", metavar="P")
]
Reasons = Annotated[int, option(None, "Add each row's top reasons.", min=0, metavar="N")]
CodesFile = Annotated[
    str | None, option(None, "Your reasons: the columns term, code and text.", metavar="FILE")
]


class Direction(StrEnum):
    up = "up"
    down = "down"


ReasonDirection = Annotated[
    Direction | None, option(None, "Only the reasons that push the score this way.")
]


def predict(
    model_file: Model,
    data: Data,
    *,
    output: Output = None,
    keep: Keep = None,
    threshold: Threshold = None,
    reasons: Reasons = 0,
    direction: ReasonDirection = None,
    reason_codes: CodesFile = None,
    positive: Positive = None,
    level: Annotated[
        float | None,
        option(None, "Add each term's effect, with confidence intervals.", metavar="SHARE"),
    ] = None,
    time: Annotated[
        list[float] | None, option(None, "Add the chance of surviving it. Repeatable.", metavar="T")
    ] = None,
    median_time: Annotated[
        bool, option(None, "Add the median time to the event.", "--median-time")
    ] = False,
    coverage: Coverage = None,
    offset: Offset = None,
    strict: Strict = False,
    n_jobs: Jobs = None,
    scheduler: Scheduler = None,
    reading: Reading,
) -> None:
    """Write a CSV of predictions, a batch of rows at a time.

    So it may ask for an option that later rows would have settled. If a late row is refused,
    earlier ones are already on standard output, while -o writes all or nothing.
    """
    from collaboost._cli.predictions import Request, predict_file, read_codes
    from collaboost._cli.scoring_data import find_label
    from collaboost._features.unusual_values import UnusualValues
    from collaboost._model.export.spreadsheet import write_csv
    from collaboost._progress import compile_notice

    check_output(output, data, model_file, reason_codes, is_text=True)
    if direction and not reasons:
        raise ValueError("--direction needs --reasons.")
    if positive is not None and not reasons and threshold is None:
        raise ValueError("--positive needs --reasons or --threshold.")
    model, n_rows = collaboost.load(model_file), 0
    request = Request(
        model=model,
        reading=reading,
        keep=keep or [],
        threshold=threshold,
        n_reasons=reasons,
        direction=direction.value if direction else None,
        positive=find_label(model, positive),
        codes=read_codes(reason_codes, reasons),
        level=level,
        offset=offset,
        n_jobs=n_jobs,
        times=time or [],
        median=median_time,
        strict=strict,
        coverage=coverage,
    )
    unusual = UnusualValues(model.all_features)
    if scheduler:
        from collaboost._cli import on_cluster

        batches = on_cluster.predict(scheduler, data, request, unusual)
    else:
        batches = predict_file(data, request, unusual, say)
    with (
        stream_to(output) as stream,
        compile_notice(True),
    ):
        for results in batches:
            if strict:
                unusual.refuse()
            write_csv(results, stream, header=n_rows == 0)
            n_rows += len(results)
        if n_rows == 0:
            raise ValueError("The table has a header, but no rows.")
    unusual.report(strict=False)
    if output:
        say(f"Wrote {counted(n_rows, 'prediction')} to {output}")
