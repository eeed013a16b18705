"""A program that was written against a release works with every later one. See docs/compatibility.md."""

import pytest

from tests.promises import surfaces
from tests.promises.pinning import as_text, broken, from_text, pinned
from tests.promises.responses import responses

SURFACES = {
    "flags": surfaces.flags,
    "routes": surfaces.routes,
    "requests": surfaces.requests,
    "responses": responses,
    "abi": surfaces.abi,
    "records": surfaces.stored_records,
}


@pytest.mark.parametrize("name", SURFACES)
def test_nothing_is_removed_or_changed_and_all_is_pinned(name):
    pins, today = pinned(name), SURFACES[name]()
    assert broken(pins, today) == [], "this would break programs that use kcpp"
    new = {key: facts for key, facts in today.items() if pins.get(key) != facts}
    assert not new, f"if these are meant to last, run `make pins`:\n{as_text(new)}"


FIELD = {"takes": ["number"], "from": 0, "to": 1, "default": 0.5}


@pytest.mark.parametrize(
    "change",
    [{"takes": ["string"]}, {"from": 0.1}, {"to": 0.9}, {"default": 1}, {"one of": [0.5]}, {"requires": ["a"]}],
    ids=str,
)
def test_a_stricter_or_different_field_breaks_its_pin(change):
    assert len(broken({("route", "p"): FIELD}, {("route", "p"): FIELD | change})) == 1


def test_a_removal_breaks_a_pin_and_a_widening_or_an_addition_does_not():
    pins = from_text(as_text({("one", "p"): FIELD, ("other", "p"): FIELD}))
    assert broken(pins, {("one", "p"): FIELD}) == ["other: p is gone"]
    wider = {"takes": ["number", "string"], "from": -1, "default": 0.5}
    assert broken(pins, {("one", "p"): wider, ("other", "p"): FIELD, ("other", "q"): FIELD}) == []


def test_a_new_stored_field_needs_a_new_format():
    pins = {("formats", "VERSION"): {"to": 1}, ("records", "p"): FIELD}
    assert broken(pins, pins | {("records", "q"): FIELD}) == ["what is stored has changed, so VERSION must grow"]
    assert broken(pins, pins | {("records", "q"): FIELD, ("formats", "VERSION"): {"to": 2}}) == []
