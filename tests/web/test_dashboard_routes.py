import json

import pytest

from tests.support.dashboards import COUNT, SALES, filters, widget

pytestmark = pytest.mark.slow


@pytest.fixture
def shop(repo):
    repo.csv("shop.sales", SALES, columns=[{"name": "shop", "sensitive": True}]).build()
    widget(widget(repo, "count", "number", measures=[COUNT]), "rows")
    return filters(
        repo, city={"fields": "city", "values": ["Bergen"]}, day={"fields": "day", "data_type": "date"}
    )


def data(user, status=200, **chosen):
    return user.call("GET", "dashboards/main/data", status=status, tab="first", filters=json.dumps(chosen))


def test_a_viewer_filters_and_someone_who_may_not_preview_sees_no_rows(login):
    viewer, guest = login("viewer"), login("guest")
    assert [data(viewer, **chosen)["count"]["rows"] for chosen in ({}, {"city": []})] == [[[1]], [[5]]]
    assert viewer.get("dashboards/main/choices", tab="first", filter="city") == ["Bergen", "Oslo", "Rome"]
    assert guest.get("dashboards/main")["title"] == "Main"
    for route in ("dashboards/main/data", "dashboards/main/choices", "widgets/count"):
        guest.call("GET", route, status=403, tab="first", filter="city")


def test_a_wrong_address_is_explained(ann):
    assert 'filter "Day" is not a date' in data(ann, day=["soon"])["count"]["error"]
    assert "can't be read" in data(ann, 400, city="Oslo")
    assert 'Did you mean "main"?' in ann.call("GET", "dashboards/mian/data", status=400)


def test_a_draft_changes_only_its_owners_widgets_and_lifts_no_mask(login):
    ann, bob = login("ann"), login("bob")
    ann.save("visualizations/filters/city/settings.json", value={"fields": "city"})
    ann.save("integrations/shop/sales/settings.json", value={})
    assert (data(ann)["count"]["rows"], data(bob)["count"]["rows"]) == ([[5]], [[1]])
    assert "north" not in str(data(ann))


def test_a_tab_and_an_element_have_forms_in_the_editor(ann):
    tab = ann.call("POST", "folder", {"parent": "visualizations/dashboards/main", "name": "second"})
    forms = [ann.get("file", path=f"{tab}/{name}")["schema"] for name in ("settings.json", "canvas/a.json")]
    assert [form["title"] for form in forms] == ["dashboard-tab", "dashboard-element"]
