from tests.support.repo import Repo


def test_the_starter_runs_as_it_is(tmp_path):
    repo = Repo(tmp_path / "My Shop", str(tmp_path / "shop.duckdb"))
    assert repo.cli("init", str(repo.root)).code == 0
    assert repo.diagnostics() == []
    repo.build()
    assert (
        repo.root / "out/revenue.csv"
    ).read_text() == "day,orders,total\n2026-01-05,2,62.49\n2026-01-07,1,30.00\n"


def test_it_overwrites_nothing(repo):
    before = (repo.root / "metapipe.json").read_text()
    result = repo.cli("init", str(repo.root))
    assert (result.code, "exists already" in result.err) == (2, True)
    assert (repo.root / "metapipe.json").read_text() == before
