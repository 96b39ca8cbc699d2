"""The guides' simulated files. The guides themselves run in test_docs.py."""

from support import run


def test_simulated_files_never_replace_other_content(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for _ in range(2):
        assert "simulated" in run("demo", "--simulate", "clinical").err
    (tmp_path / "sim_cohort.csv").unlink()
    (tmp_path / "sim_later.csv").write_text("mine")
    assert "sim_later.csv" in run("demo", "--simulate", "clinical", fails=True).err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
