"""`collaboost predict`."""

import collaboost
from collaboost._cli.options import Data, Keep, Model, Output, Predictions, Reading, Scheduler
from collaboost._cli.output import check_output, say
from collaboost._messages import counted


def predict(
    model_file: Model,
    data: Data,
    *,
    output: Output = None,
    keep: Keep = None,
    asked: Predictions,
    scheduler: Scheduler = None,
    reading: Reading,
) -> None:
    """Write a CSV of predictions, a batch of rows at a time.

    So it may ask for an option that later rows would have settled. If a late row is refused,
    earlier ones are already on standard output, while -o writes all or nothing.
    """
    from collaboost._cli.predictions import Job, predictor, write_results

    check_output(output, data, model_file, asked.reason_codes, is_text=True)
    model = collaboost.load(model_file)
    job = Job(model, reading, keep or [], asked.offset, predictor(model, asked))
    if scheduler:
        from collaboost._cli import on_cluster

        batches = on_cluster.results_of_file(scheduler, data, job)
    else:
        batches = job.results_of_file(data)
    n_rows = write_results(model, batches, asked.strict, output)
    if output:
        say(f"Wrote {counted(n_rows, 'prediction')} to {output}")
