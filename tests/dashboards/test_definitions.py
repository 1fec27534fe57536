import pytest

from tests.support.dashboards import COUNT, TAB, TOTAL, content, filters, widget
from tests.support.git import commit

WIDGET, FILTER = "visualizations/widgets/cities/settings.json", "visualizations/filters/city/settings.json"
DASHBOARD = "visualizations/dashboards/main/settings.json"
BARS = {"type": "bar", "from": "shop.sales", "dimensions": ["city"], "measures": [TOTAL, COUNT]}


@pytest.fixture
def board(repo):
    repo.model("shop.sales", "select 'Oslo' as city, 1 as amount")
    return filters(widget(repo, "cities", **BARS), city={"fields": "city"})


@pytest.mark.parametrize(
    ("path", "settings", "said"),
    [
        (WIDGET, BARS | {"from": "shop.sale"}, "Did you mean shop.sales?"),
        (WIDGET, BARS | {"from": "nothing"}, 'no collection "nothing"'),
        (WIDGET, BARS | {"dimensions": ["citty"]}, 'Did you mean "city"?'),
        (WIDGET, BARS | {"where": "amont > 0"}, 'Did you mean "amount"?'),
        (WIDGET, BARS | {"dimensions": []}, "takes 1 to 2 dimensions, not 0"),
        (WIDGET, BARS | {"measures": [{"aggregate": "sum"}]}, 'lacks "column"'),
        (WIDGET, BARS | {"measures": [TOTAL, TOTAL]}, 'two columns named "Total"'),
        (WIDGET, BARS | {"sort": [{"by": "totl"}]}, 'Did you mean "Total"?'),
        (WIDGET, BARS | {"sql": "select 1"}, 'one of "from" and "sql"'),
        (
            WIDGET,
            BARS | {"echarts": {"title": [{"link": "javascript:1"}]}},
            "`echarts.title[0].link` could run",
        ),
        (WIDGET, BARS | {"echarts": {"toolbox": {"feature": {"dataView": {}}}}}, "could run as markup"),
        (
            WIDGET,
            BARS | {"echarts": {"media": [{"option": {"tooltip": {"renderMode": "html"}}}]}},
            "could run",
        ),
        (WIDGET, {"type": "table", "sql": "select citty from shop.sales"}, 'Did you mean "city"?'),
        (WIDGET, {"type": "table", "sql": "delete from shop.sales"}, "changes the database"),
        (FILTER, {"fields": "citty"}, "shop.sales has no column citty"),
        (FILTER, {"fields": "city", "data_type": "date", "values": ["soon"]}, "`values[0]` is not a date"),
        (FILTER, {"fields": "city", "data_type": "number", "values": ["NaN"]}, "is not a number"),
        (FILTER, {"fields": "city", "type": "between", "values": ["a"]}, "must have two ends"),
        (DASHBOARD, {"theme": "ocaen"}, 'Did you mean "ocean"?'),
        (DASHBOARD, {"tabs": ["frist"]}, 'Did you mean "first"?'),
        (f"{TAB}/settings.json", {"filters": ["citi"]}, 'no filter "citi" exists'),
        (f"{TAB}/canvas/a.json", {"widget": "citys"}, 'Did you mean "cities"?'),
        (f"{TAB}/canvas/a.json", {"widget": "cities", "width": 13}, "`width`"),
        ("visualizations/themes/own/settings.json", {"palette": ["red;"]}, "`palette[0]`"),
    ],
)
def test_each_mistake_is_one_error_in_its_file(board, path, settings, said):
    (found,) = board.write({path: settings}).diagnostics()
    assert (found["severity"], found["path"]) == ("error", path)
    assert said in f"{found['message']} {found['hint']}"


def test_widgets_and_dashboards_are_in_the_lineage(board):
    assert board.diagnostics() == []
    assert sorted(board.cli("lineage", "--json").json["edges"]) == [
        ["shop.sales", "widget:cities"],
        ["widget:cities", "dashboard:main"],
    ]
    assert sorted(board.cli("lineage", "--columns", "--json").json["edges"]) == [
        ["shop.sales.amount", "widget:cities.total"],
        ["shop.sales.city", "widget:cities.city"],
    ]


def test_diff_shows_what_a_changed_table_affects(board):
    commit(board.root)
    shown = board.model("shop.sales", "select 'Oslo' as city, 2 as amount").cli("diff", "HEAD").out
    assert "widget:cities" in shown
    assert "dashboard:main" in shown


def test_tabs_come_in_the_listed_order_with_the_theme(board):
    board.write({f"visualizations/dashboards/main/{name}/settings.json": {} for name in ("added", "last")})
    board.write({DASHBOARD: {"theme": "Own", "tabs": ["last", "first"]}})
    board.write({"visualizations/themes/own/settings.json": {"palette": ["#112233"], "mode": "dark"}}).build()
    dashboard = content(board)["dashboard"]
    assert [tab["name"] for tab in dashboard["tabs"]] == ["last", "first", "added"]
    assert (dashboard["theme"]["palette"], dashboard["theme"]["mode"]) == (["#112233"], "dark")
