from datetime import UTC, datetime, timedelta
from typing import get_args
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from henshin_contracts.playbook import Day, Hours
from henshin_runtime.errors import Misconfigured
from henshin_runtime.playbook.hours import after_open_time, next_open

at = datetime.fromisoformat
WEEK = get_args(Day)
ZONES = ("Asia/Tokyo", "America/New_York", "Europe/London", "Australia/Lord_Howe", "America/Santiago")
moments = st.integers(0, 2 * 365 * 96).map(
    lambda n: datetime(2026, 1, 1, tzinfo=UTC) + n * timedelta(minutes=15)
)
offices = st.builds(
    Hours,
    days=st.lists(st.sampled_from(WEEK), min_size=1).map(tuple),
    timezone=st.sampled_from(ZONES),
    holidays=st.sampled_from(("", "JP", "US-CA")),
)


@pytest.mark.parametrize(
    ("hours", "start", "opens"),
    [
        ({}, "2027-01-05T10:00+09", "2027-01-05T10:00+09"),
        ({}, "2027-01-05T18:00+09", "2027-01-06T09:00+09"),
        ({}, "2027-01-08T23:00+09", "2027-01-11T09:00+09"),
        ({"holidays": "JP"}, "2027-01-08T23:00+09", "2027-01-12T09:00+09"),
        ({"holidays": "jp", "closures": ["2026-12-31"]}, "2026-12-30T20:00+09", "2027-01-04T09:00+09"),
        ({"timezone": "America/New_York"}, "2027-03-12T19:00-05", "2027-03-15T09:00-04"),
        ({"timezone": "America/New_York"}, "2027-11-05T19:00-04", "2027-11-08T09:00-05"),
    ],
)
def test_the_next_opening_skips_nights_weekends_holidays_and_closures(hours, start, opens):
    assert next_open(Hours(**hours), "Asia/Tokyo", at(start)) == at(opens)


def test_hours_that_the_clock_skips_are_not_open():
    hours = Hours(days=WEEK, opens="02:30", closes="03:00", timezone="America/New_York")
    assert next_open(hours, "UTC", at("2027-03-14T00:00-05")) == at("2027-03-15T02:30-04")


def test_open_time_is_real_time_when_the_clock_changes():
    hours = Hours(days=WEEK, opens="00:00", closes="04:00", timezone="America/New_York")
    four = timedelta(hours=4)
    assert after_open_time(hours, "UTC", at("2027-03-14T00:00-05"), four) == at("2027-03-15T01:00-04")
    assert after_open_time(hours, "UTC", at("2027-11-07T00:00-04"), four) == at("2027-11-07T03:00-05")


def test_an_unknown_country_is_named():
    with pytest.raises(Misconfigured, match="XX"):
        next_open(Hours(holidays="XX"), "UTC", at("2027-01-05T10:00Z"))


@given(offices, moments)
def test_the_next_opening_is_open_and_not_in_the_past(hours, start):
    opens = next_open(hours, "UTC", start)
    local = opens.astimezone(ZoneInfo(hours.timezone))
    assert opens >= start
    assert WEEK[local.weekday()] in hours.days
    assert hours.opens <= local.time() < hours.closes
    assert next_open(hours, "UTC", start + (opens - start) / 2) == opens


@given(offices, moments, st.integers(1, 40), st.integers(1, 40))
def test_open_time_adds_up(hours, start, first, second):
    def after(moment, length):
        return after_open_time(hours, "UTC", moment, timedelta(hours=length))

    assert after(after(start, first), second) == after(start, first + second)
