"""Writing a dashboard's files, and reading the page that `metapipe dashboard` makes of them."""

import json
import re

from tests.support.repo import Repo

SALES = """id,day,shop,city,amount,paid
1,2026-01-05,north,Oslo,10.50,true
2,2026-01-31,north,Bergen,20.00,false
3,2026-02-01,south,Rome,5.25,true
4,2026-02-14,South,Oslo,7.00,true
5,2026-04-01,,Rome,,false
"""
TAB = "visualizations/dashboards/main/first"
COUNT = {"aggregate": "count"}
TOTAL = {"aggregate": "sum", "column": "amount", "name": "Total"}


def widget(repo: Repo, name: str, type: str = "table", y: int = 0, **settings) -> Repo:
    """It is placed on the dashboard's one tab, and reads shop.sales unless it is told otherwise."""
    source = {} if settings.keys() & {"sql", "text"} else {"from": "shop.sales"}
    return repo.write(
        {
            f"visualizations/widgets/{name}/settings.json": {"type": type, **source, **settings},
            f"{TAB}/canvas/{name}.json": {"widget": name, "y": y, "width": 12},
            "visualizations/dashboards/main/settings.json": {},
        }
    )


def filters(repo: Repo, logic: str = "and", **by_name) -> Repo:
    repo.write({f"visualizations/filters/{name}/settings.json": each for name, each in by_name.items()})
    return repo.write({f"{TAB}/settings.json": {"filters": list(by_name), "logic": logic}})


def page(repo: Repo, code: int = 0):
    """The path of the page."""
    path = repo.root.parent / "page.html"
    result = repo.cli("dashboard", "main", "--out", str(path))
    assert (result.code, result.out.strip()) == (code, str(path)), result.err
    return path


def content(repo: Repo, code: int = 0) -> dict:
    return json.loads(re.search(r'id="content"[^>]*>(.*?)</script>', page(repo, code).read_text())[1])


def results(repo: Repo, code: int = 0) -> dict[str, dict]:
    return content(repo, code)["tabs"]["first"]["views"][0]["results"]
