"""`collaboost sites`."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from secrets import token_bytes
from typing import Annotated

import typer

from collaboost._cli.option_groups import option
from collaboost._cli.options import ChosenTask, Data, ModelOutput, Reading
from collaboost._cli.output import check_output, harmless, results_to, say
from collaboost._cli.site_options import (
    CoordinatorOptions,
    HolderOptions,
    ModelOptions,
    RehearsalOptions,
    by_site,
)
from collaboost._files import replacing
from collaboost._messages import rows_numbered
from collaboost._progress import compile_notice

Study = Annotated[Path, typer.Argument(metavar="STUDY", help="The coordinator's folder.")]


def fit(
    data: Annotated[
        list[str],
        typer.Argument(metavar="[NAME=]DATA...", help="A file for each site, named after it."),
    ],
    *,
    output: ModelOutput,
    logs: Annotated[
        Path | None, option(None, "Write each site's log and summary here.", metavar="DIR")
    ] = None,
    holder: HolderOptions,
    coordinator: CoordinatorOptions,
    choice: RehearsalOptions,
    reading: Reading,
) -> None:
    """Train one model from a file for each site, by the messages of a network, in this process."""
    paths = by_site(data)
    check_output(output, *paths.values())

    from collaboost import sites
    from collaboost._cli.site_data import read_sites
    from collaboost._cli.site_fitting import agree
    from collaboost._cli.summary import describe_columns, show

    log_files = {name: logs / f"{name}.jsonl" for name in paths} if logs else {}
    if logs:
        logs.mkdir(exist_ok=True)
    for file in log_files.values():
        for written in file, file.with_suffix(".txt"):
            check_output(written, *paths.values())
    held = read_sites(paths, holder, reading, choice.task(coordinator.task, bool(holder.event)))
    introductions = {name: own.introduction for name, own in held.items()}
    agreed = agree(introductions, holder.applied_to(choice), coordinator)
    for own in held.values():
        own.site.log.append(own.introduction)
    try:
        with compile_notice(True):
            by_name = {name: own.site for name, own in held.items()}
            sites.fit(agreed.estimator, by_name, site_intercepts=coordinator.site_intercepts)
    finally:
        for name, file in log_files.items():
            _write_log(held[name].site.log, file)
            with replacing(file.with_suffix(".txt")) as stream:
                stream.write(f"{held[name].site.summary()}\n".encode())
    model = agreed.fitted_model()
    describe_columns(model, None, holder.ignore or ())
    model.save(output)
    show(model, None, output)


def preview(
    data: Data,
    *,
    output: Annotated[
        Path | None,
        option(None, "Also write the messages themselves.", "--output", "-o", metavar="FILE"),
    ] = None,
    holder: HolderOptions,
    coordinator: CoordinatorOptions,
    choice: RehearsalOptions,
    reading: Reading,
) -> None:
    """Show what a site would send, by rehearsing a fit of its file alone. Nothing is sent."""
    check_output(output, data, is_text=True)
    from collaboost._cli.site_data import read_site
    from collaboost._cli.site_fitting import agree
    from collaboost.sites import preview as rehearse

    task = choice.task(coordinator.task, bool(holder.event))
    own = read_site(data, holder, reading, token_bytes(), task)
    agreed = agree({"this site": own.introduction}, holder.applied_to(choice), coordinator)
    with compile_notice(True), rows_numbered(own.rows.row_numbers):
        copy = rehearse(agreed.estimator, own.site)
    copy.log.insert(0, own.introduction)
    say("Nothing was sent. After a real fit, the summary would read like this.")
    print(harmless(copy.summary()))
    if output:
        _write_log(copy.log, output)


def summary(
    log: Annotated[Path, typer.Argument(metavar="LOG", help="A site's log, from `join`.")],
) -> None:
    """Say in words what a site has sent, for its data protection officer."""
    from collaboost.sites._holder import read_log
    from collaboost.sites._log import summary_of

    print(harmless(summary_of(read_log(log))))


def invite(
    study: Study,
    *,
    address: Annotated[
        str, option(None, "Where the sites will reach the coordinator.", metavar="HOST:PORT")
    ],
) -> None:
    """For the coordinator: make a folder with a certificate, and an invitation for the sites."""
    from collaboost.sites._flower.credentials import INVITATION, make_study

    invitation = make_study(study, address)
    print(f"Send {study / INVITATION} to each site. Its digest is {invitation.digest()}.")


def keygen(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The site's name.")],
) -> None:
    """For a holder: make the site's private key, NAME.key, and its public key, NAME.pub."""
    from collaboost.sites._flower.credentials import make_site_key

    make_site_key(Path(f"{name}.key"), Path(f"{name}.pub"))
    print(f"Send {name}.pub to the coordinator. Keep {name}.key to yourself.")


def join(
    data: Data,
    *,
    invitation: Annotated[Path, option(None, "From the coordinator's `invite`.", metavar="FILE")],
    key: Annotated[Path, option(None, "The private key, from `keygen`.", metavar="FILE")],
    log: Annotated[
        Path | None,
        option(None, "Each message is added here. Default: NAME.sent.jsonl.", metavar="FILE"),
    ] = None,
    task: ChosenTask = None,
    holder: HolderOptions,
    reading: Reading,
) -> None:
    """For a holder: answer the coordinator with sums of this file, until it has its model."""
    log = log or key.with_suffix(".sent.jsonl")  # A rehearsal must not write over it.
    check_output(log, data, invitation, key, is_text=True)
    from collaboost._cli.site_data import read_site
    from collaboost.sites._flower.credentials import Invitation, read_private_key
    from collaboost.sites._flower.supernode import serve
    from collaboost.sites._holder import Holder

    invited = Invitation.read(invitation)
    own = read_site(data, holder, reading, read_private_key(key), task)
    say(f"The invitation's digest is {invited.digest()}. Each message is logged in {log}.")
    with compile_notice(True):
        serve(Holder(own.site, own.introduction, log, say).answer, invited, key, say)
    say("The coordinator has its model.")
    print(harmless(own.site.summary()))


def coordinate(
    study: Study,
    keys: Annotated[
        list[str],
        typer.Argument(metavar="[NAME=]KEY...", help="Each site's public key, named after it."),
    ],
    *,
    output: ModelOutput,
    listen: Annotated[
        str | None, option(None, "Default: the invitation's address.", metavar="HOST:PORT")
    ] = None,
    wait: Annotated[
        int, option(None, "How long to wait for a site's reply.", min=1, metavar="SECONDS")
    ] = 3600,
    coordinator: CoordinatorOptions,
    choice: ModelOptions,
) -> None:
    """For the coordinator: train one model with the sites that join. Run it again to resume."""
    paths = by_site(keys)
    check_output(output, *paths.values(), *study.iterdir())
    from collaboost._cli.site_fitting import check_choice, fit_by_asking
    from collaboost._cli.summary import describe_columns, show
    from collaboost.sites._flower.credentials import INVITATION, Invitation, read_public_keys
    from collaboost.sites._flower.superlink import listening

    check_choice(choice, coordinator)
    address = listen or Invitation.read(study / INVITATION).address
    with listening(study, address, read_public_keys(paths), wait, say) as link:
        say(f"Listening at {address}.")
        model = fit_by_asking(link.ask, list(paths), study / "journal", choice, coordinator)
        describe_columns(model, None, ())
        model.save(output)
        link.dismiss()
    show(model, None, output)


def _write_log(log: Sequence[Mapping[str, object]], file: Path) -> None:
    from collaboost.sites._holder import log_lines

    with results_to(file) as stream:
        stream.write(log_lines(log))


COMMANDS: list[Callable[..., None]] = [fit, preview, summary, invite, keygen, join, coordinate]
