"""Sites that record a column differently. What is surely a slip stops the fit."""

from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np

from collaboost._losses.base import Label
from collaboost._messages import listed, quoted
from collaboost._warnings import warn
from collaboost.sites._messages import ColumnDescription, Description

KIND_NAMES = {"numeric": "numbers", "boolean": "numbers", "date": "dates", "categorical": "text"}
WIDER = 8  # times, between the quartiles
UNIT_RATIO = 1.7  # less than a pound's to a kilogram, since the sites' people differ too


def _named(sites: Collection[str]) -> str:
    return ("sites " if len(sites) > 1 else "site ") + listed(list(map(quoted, sites)))


def _plain(text: object) -> str:
    """Without capitals, or spaces and underscores."""
    return "".join(str(text).casefold().replace("_", " ").split())


def _check_spelling(
    subject: str, by_site: Mapping[str, Collection[Label]], with_unnamed: Collection[str] = ()
) -> None:
    """A site that has both spellings means two things by them. Those `with_unnamed` may."""
    for (site, own), (other, theirs) in combinations(by_site.items(), 2):
        spelled = {_plain(each): each for each in theirs if each not in own}
        for each in own:
            if each not in theirs and _plain(each) in spelled:
                message = (
                    f"{subject} is spelled {each!r} at {_named([site])} and "
                    f"{spelled[_plain(each)]!r} at {_named([other])}. Spell it one way."
                )
                if site not in with_unnamed or other not in with_unnamed:
                    raise ValueError(message)
                warn(message)


def check_columns(
    by_name: Mapping[str, Mapping[str, ColumnDescription]],
    described: Mapping[str, Description],
    has_site_terms: bool,
) -> None:
    names = {site: [c["name"] for c in own["columns"]] for site, own in described.items()}
    _check_spelling("A column", names)
    unnamed = [site for site, own in described.items() if not own["has_names"]]
    if unnamed and (len(unnamed) < len(described) or len(set(map(len, names.values()))) > 1):
        raise ValueError(
            f"The columns at {_named(unnamed)} have no names, and cannot be matched with the "
            "other sites' by position."
        )
    for name, own in by_name.items():
        held = {site: column for site, column in own.items() if column["kind"] != "ignored"}
        _check_types(name, held)
        if held and (lacking := [site for site in described if site not in held]):
            cost = " Its missing cell then stands for the site too. site_intercepts prevents that."
            warn(
                f"Column {quoted(name)} has no values, or too few, at {_named(lacking)}."
                + cost * (not has_site_terms)
            )
        _check_levels(name, {s: c for s, c in held.items() if c.get("levels")})
        _check_units(name, {s: c for s, c in held.items() if c.get("quantiles")})


def _check_types(name: str, held: Mapping[str, ColumnDescription]) -> None:
    by_type: dict[str, list[str]] = {}
    for site, column in held.items():
        kind = f"a {column['unit']}" if column["unit"] else KIND_NAMES[column["kind"]]
        by_type.setdefault(kind, []).append(site)
    if len(by_type) > 1:
        found = ", but ".join(f"{kind} at {_named(sites)}" for kind, sites in by_type.items())
        raise ValueError(f"Column {quoted(name)} holds {found}. Give it one type.")


def _check_levels(name: str, held: Mapping[str, ColumnDescription]) -> None:
    rare = [site for site, column in held.items() if column["has_rare_levels"]]
    _check_spelling(f"A level of {quoted(name)}", {s: c["levels"] for s, c in held.items()}, rare)
    _check_codes(f"Column {quoted(name)}", {s: c["levels"] for s, c in held.items()}, rare)


def _check_codes(
    subject: str, by_site: Mapping[str, Collection[Label]], with_unnamed: Collection[str] = ()
) -> None:
    """A site that has a value of its own, and lacks one that all the others have."""
    for site, own in by_site.items():
        others = [set(values) for other, values in by_site.items() if other != site]
        if not others or site in with_unnamed:
            continue
        only_here, elsewhere = set(own) - set.union(*others), set.intersection(*others) - set(own)
        if only_here and elsewhere:
            here, there = (listed(sorted(map(quoted, each))) for each in (only_here, elsewhere))
            warn(
                f"{subject} has {here} only at {_named([site])}, where the others have {there}. "
                "They are kept apart. If they mean the same, write them one way."
            )


def _check_units(name: str, held: Mapping[str, ColumnDescription]) -> None:
    """Another unit scales both quartiles, and moves them past the other sites'."""
    if len(held) < 2 or any(column["kind"] != "numeric" for column in held.values()):
        return
    if all(
        set(c["quantiles"]) <= set(c["common"]) and len(c["common"]) == 2 for c in held.values()
    ):
        return _check_codes(f"Column {quoted(name)}", {s: c["common"] for s, c in held.items()})
    quartiles = [np.interp([0.25, 0.75], c["shares"], c["quantiles"]) for c in held.values()]
    usual = sorted(quartiles, key=np.sum)[(len(held) - 1) // 2]
    for site, own in zip(held, quartiles):
        low, high = sorted([own, usual], key=np.max)
        is_scaled = 0 <= low[0] < low[1] and (high >= UNIT_RATIO * low).all()
        narrow, wide = sorted([np.ptp(own), np.ptp(usual)])
        if (is_scaled and high[0] > low[1]) or 0 < WIDER * narrow < wide:
            warn(
                f"Column {quoted(name)} is mostly {own[0]:.3g} to {own[1]:.3g} at "
                f"{_named([site])}, and {usual[0]:.3g} to {usual[1]:.3g} elsewhere. Check that it "
                "has the same unit."
            )


def check_target_units(described: Mapping[str, Description]) -> None:
    """Counts, and amounts that are often 0, differ too much by chance to be judged."""
    moments = {s: (d["mean"], d["variance"] ** 0.5) for s, d in described.items() if "mean" in d}
    moments = {site: own for site, own in moments.items() if 0 < 2 * own[1] < own[0]}
    for site, own in moments.items():
        usual = sorted(moments.values())[(len(moments) - 1) // 2]
        if all(np.divide(max(own, usual), min(own, usual)) >= UNIT_RATIO):
            warn(
                f"The target has a mean of {own[0]:.3g} at {_named([site])}, and {usual[0]:.3g} "
                "elsewhere. Check that it has the same unit."
            )


def check_classes_agree(by_site: Mapping[str, list[Label]]) -> None:
    _check_spelling("A class of the target", by_site)
    for (site, own), (other, theirs) in combinations(by_site.items(), 2):
        is_mixed = len({isinstance(label, str) for label in (*own, *theirs)}) > 1
        if is_mixed or (min(len(own), len(theirs)) > 1 and set(own).isdisjoint(theirs)):
            raise ValueError(
                f"The target has the classes {own} at {_named([site])} and {theirs} at "
                f"{_named([other])}. Spell them one way."
            )
    _check_codes("The target", by_site)
