"""What the coordinator and a holder keep on their disks, and how a stopped fit goes on."""

import numpy as np
import pytest
from support import additive

from collaboost import CollaboostClassifier, sites
from collaboost.sites._fit import fit_through
from collaboost.sites._holder import INTRODUCE, Holder, read_log
from collaboost.sites._journal import Journal

NAMES = ["leeds", "york"]


def holder_of(folder, name, seed, **limits):
    introduction = {"kind": "introduction", "about": "", "fingerprint": f"rows {seed}"}
    site = sites.Site(*additive(300, 3, seed), **limits)
    return Holder(site, introduction, folder / f"{name}.jsonl", lambda _: None)


def fit_with_journal(folder, seeds=(0, 1), york_stops_at=None, limits=None, **options):
    """As new processes would, with nothing but the folder from earlier runs."""
    holders = {n: holder_of(folder, n, seed, **limits or {}) for n, seed in zip(NAMES, seeds)}

    def ask(requests):
        for name, request in requests.items():
            if name == "york" and len(holders[name].site.log) == york_stops_at:
                raise TimeoutError("york")
            yield name, holders[name].answer(request)

    fingerprints = {name: own.introduction["fingerprint"] for name, own in holders.items()}
    journal = Journal(folder / "journal", ask, fingerprints)
    return fit_through(CollaboostClassifier(**options), NAMES, journal.send).model_


def in_process(seeds=(0, 1), **options):
    held = {name: sites.Site(*additive(300, 3, seed)) for name, seed in zip(NAMES, seeds)}
    return sites.fit(CollaboostClassifier(**options), held).model_, held


def assert_same(model, other):
    X, _ = additive(200, 3, 9)
    np.testing.assert_array_equal(model.predict_proba(X), other.predict_proba(X))


def test_a_fit_resumes_without_asking_again_what_was_answered(tmp_path):
    with pytest.raises(TimeoutError):
        fit_with_journal(tmp_path, york_stops_at=3)
    assert [len(read_log(tmp_path / f"{name}.jsonl")) for name in NAMES] == [4, 3]
    expected, held = in_process()
    assert_same(fit_with_journal(tmp_path), expected)
    for name in NAMES:
        assert read_log(tmp_path / f"{name}.jsonl") == held[name].log


@pytest.mark.parametrize("change", [{"seeds": (0, 2)}, {"slopes": False, "monotone": {1: 1}}])
def test_old_replies_do_not_stand_in_for_other_rows_or_options(tmp_path, change):
    fit_with_journal(tmp_path)
    assert_same(fit_with_journal(tmp_path, **change), in_process(**change)[0])


def test_the_limit_on_requests_outlasts_a_restart_and_a_refusal_does_not(tmp_path):
    for _ in range(2):
        with pytest.raises(ValueError, match="'leeds' refused.*limit of 3 requests"):
            fit_with_journal(tmp_path, limits={"max_requests": 3})
    kinds = [message["kind"] for message in read_log(tmp_path / "leeds.jsonl")]
    assert kinds[3:] == ["refusal"] * 2
    assert_same(fit_with_journal(tmp_path), in_process()[0])


def test_a_site_whose_file_changed_during_a_fit_sends_no_sums(tmp_path):
    holder = holder_of(tmp_path, "york", 2)
    journal = Journal(
        tmp_path / "journal",
        lambda requests: [("york", holder.answer(requests["york"]))],
        {"york": "rows 1"},
    )
    with pytest.raises(ValueError, match="'york' refused. Its file or its options have changed"):
        fit_through(CollaboostClassifier(), ["york"], journal.send)
    assert [message["kind"] for message in read_log(holder.log_file)] == ["refusal"]


def test_no_reply_leaves_unless_it_is_logged(tmp_path):
    holder = holder_of(tmp_path, "york", 0)
    holder.log_file.unlink()
    holder.log_file.mkdir()
    with pytest.raises(IsADirectoryError):
        holder.answer(INTRODUCE)


@pytest.mark.parametrize("last_line", ['{"kind": "sums", "abo', "a,b\n", '{"kind": "sums"}\n'])
def test_a_damaged_log_is_refused_and_left_as_it_is(tmp_path, last_line):
    content = '{"kind": "runs", "about": "Counts."}\n' + last_line
    (tmp_path / "york.jsonl").write_text(content)
    with pytest.raises(ValueError, match="Line 2 of"):
        holder_of(tmp_path, "york", 0)
    assert (tmp_path / "york.jsonl").read_text() == content
