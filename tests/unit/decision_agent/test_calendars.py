import shutil
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from aiohttp import web

from henshin_cli.playbook.folder import read_playbook
from henshin_cli.sample import SAMPLE
from henshin_contracts.playbook import Hours
from henshin_decision_agent.assistant.meetings.busy_times import BadCalendar, busy_times
from henshin_decision_agent.assistant.meetings.calendars import free_slots, read_busy
from henshin_decision_agent.assistant.meetings.workflow import written
from henshin_runtime.errors import Misconfigured, Refused

TOKYO = ZoneInfo("Asia/Tokyo")
MARCH = datetime(2027, 3, 1, tzinfo=TOKYO), datetime(2027, 4, 1, tzinfo=TOKYO)
WEEKLY = "DTSTART;TZID=Asia/Tokyo:20200106T100000 DURATION:PT1H RRULE:FREQ=WEEKLY"


def calendar(*events, head=""):
    blocks = (
        f"BEGIN:VEVENT {'' if 'UID' in one else f'UID:{n}'} {one} END:VEVENT" for n, one in enumerate(events)
    )
    lines = f"BEGIN:VCALENDAR VERSION:2.0 {head} {' '.join(blocks)} END:VCALENDAR".split()
    return "\r\n".join(lines).replace("~", " ").encode()


def busy(data):
    spans = busy_times(data, *MARCH, TOKYO)
    return [f"{a.astimezone(TOKYO):%d %H:%M}-{b.astimezone(TOKYO):%d %H:%M}" for a, b in spans]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (["DTSTART:20270302T010000Z DTEND:20270302T020000Z"], ["02 10:00-02 11:00"]),
        (["DTSTART:20270302T100000 DTEND:20270302T110000"], ["02 10:00-02 11:00"]),
        (["DTSTART;TZID=Tokyo~Standard~Time:20270302T100000 DURATION:PT1H"], ["02 10:00-02 11:00"]),
        (["DTSTART;VALUE=DATE:20270301"], ["01 00:00-02 00:00"]),
        (["DTSTART;VALUE=DATE:20270331 DTEND;VALUE=DATE:20270331"], ["31 00:00-01 00:00"]),
        (["DTSTART;VALUE=DATE:20270220 DTEND;VALUE=DATE:20270303"], ["20 00:00-03 00:00"]),
        ([f"{WEEKLY} TRANSP:TRANSPARENT", f"{WEEKLY} STATUS:cancelled"], []),
        (["DTSTART:20270302T010000Z DURATION:PT1H STATUS:TENTATIVE"], ["02 10:00-02 11:00"]),
        # New York's clocks go forward on 14 March.
        (
            ["DTSTART;TZID=America/New_York:20270308T050000 DURATION:PT1H RRULE:FREQ=WEEKLY;COUNT=2"],
            ["08 19:00-08 20:00", "15 18:00-15 19:00"],
        ),
        (
            [
                f"UID:a {WEEKLY};UNTIL=20270323T000000Z EXDATE;TZID=Asia/Tokyo:20270301T100000",
                "UID:a RECURRENCE-ID:20270308T010000Z DTSTART:20270309T050000Z DURATION:PT1H",
                "UID:a RECURRENCE-ID:20270315T010000Z DTSTART:20270315T010000Z STATUS:CANCELLED",
            ],
            ["09 14:00-09 15:00", "22 10:00-22 11:00"],
        ),
    ],
)
def test_events_are_busy_at_their_real_times(events, expected):
    assert busy(calendar(*events)) == expected


def test_a_published_free_busy_list_counts():
    periods = (
        "FREEBUSY:20270302T010000Z/PT1H,20270303T010000Z/PT1H FREEBUSY;FBTYPE=FREE:20270304T010000Z/PT1H"
    )
    data = calendar(head=f"BEGIN:VFREEBUSY {periods} END:VFREEBUSY")
    assert busy(data) == ["02 10:00-02 11:00", "03 10:00-03 11:00"]


@pytest.mark.parametrize("ending", [b"\r", b"\n", b"  \r\n"])
def test_line_endings_and_folded_lines_make_no_difference(ending):
    saved = calendar(WEEKLY).replace(b"\r\n", ending).replace(b"Asia/", b"Asia/\r\n ")
    assert busy(saved) == [f"{day:02} 10:00-{day:02} 11:00" for day in range(1, 30, 7)]


def test_a_calendar_reads_the_same_however_it_was_saved():
    clean = calendar(f"SUMMARY:会議 {WEEKLY}")
    assert len(busy(clean)) == 5
    legacy = clean.decode().encode("cp932")
    for saved in (b"\xef\xbb\xbf" + clean, clean.replace(b"\r\n", b"\n\n"), clean + b"\r\n" + clean, legacy):
        assert busy(saved) == busy(clean)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"<html>Sign in</html>", "BEGIN:VCALENDAR"),
        (calendar(WEEKLY)[:-20], "cut short"),
        (calendar("DTSTART;TZID=Moon/Base:20270302T100000 DURATION:PT1H"), "unknown time zone Moon/Base"),
        (calendar(WEEKLY, WEEKLY).replace(b"END:VEVENT\r\n", b"", 1), "without its END|not valid"),
        (calendar("DTSTART:tomorrow"), "DTSTART in event 1"),
        (calendar(WEEKLY, "DTSTART:20270302T010000Z DTEND:soon"), "DTEND in event 2"),
        (calendar("DTSTART:20270302T010000Z DURATION:PT1H RRULE:FREQ=SOMETIMES"), "RRULE|not valid"),
    ],
)
def test_what_cannot_be_read_is_refused_and_never_counts_as_free(data, cause):
    with pytest.raises(BadCalendar, match=cause):
        busy(data)


def test_slots_avoid_events_weekends_holidays_and_closures():
    hours = Hours(opens="18:00", closes="21:00", holidays="JP", closures=[date(2027, 3, 24)])
    period = datetime(2027, 3, 19, 18, 7, tzinfo=TOKYO), datetime(2027, 3, 26, tzinfo=TOKYO)
    taken = busy_times(calendar("DTSTART:20270323T200000 DURATION:PT1H", "DTSTART:20270325"), *MARCH, TOKYO)
    slots = free_slots(taken, hours, "Asia/Tokyo", period, timedelta(hours=2))
    # The 22nd is a public holiday.
    assert [f"{slot:%d %H:%M}" for slot in slots] == ["19 18:30", "19 19:00", "23 18:00"]


def test_a_slot_is_written_in_the_language_of_the_reply():
    start = datetime(2027, 3, 2, 18, 30, tzinfo=TOKYO)
    assert written(start, 120, "en") == "Tuesday 2 March 2027, 18:30–20:30 (JST)"
    assert written(start, 120, "ja") == "2027年3月2日（火）18:30〜20:30（JST）"


async def test_endless_recurrence_and_a_huge_file_are_refused(tmp_path, use_timings):
    use_timings(calendar_cpu=1)
    (tmp_path / "endless.ics").write_bytes(calendar("DTSTART:19900101T000000Z RRULE:FREQ=SECONDLY"))
    (tmp_path / "huge.ics").write_bytes(b" " * (6 << 20))
    for name, cause in (("endless", "RRULE"), ("huge", "larger than 5 MB"), ("absent", "No such file")):
        with pytest.raises(Refused, match=f"{name}.ics .*{cause}"):
            await read_busy(f"{name}.ics", tmp_path, {}, MARCH, "Asia/Tokyo")


async def test_a_calendar_comes_from_an_address_that_no_error_repeats(tmp_path):
    async def serve(_):
        return web.Response(body=calendar(WEEKLY))

    app = web.Application()
    app.router.add_get("/secret.ics", serve)
    runner = web.AppRunner(app)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    url = f"http://127.0.0.1:{runner.addresses[0][1]}/secret.ics"
    try:
        environment = {"HENSHIN_SOURCE_CALENDAR": url}
        assert len(await read_busy("HENSHIN_SOURCE_CALENDAR", tmp_path, environment, MARCH, "UTC")) == 5
        with pytest.raises(Refused, match="answered 404") as refused:
            await read_busy(f"{url}x", tmp_path, {}, MARCH, "UTC")
        assert "secret" not in refused.value.reason
    finally:
        await runner.cleanup()


def test_no_decider_is_offered_the_reply_or_the_venues_of_a_meeting():
    playbook = read_playbook(SAMPLE / "playbook").playbook
    assert "propose_dinner" in playbook.actions
    assert "propose_dinner" not in playbook.menu
    assert playbook.meetings["dinner"].venues not in playbook.sources.values()


@pytest.mark.parametrize(
    ("file", "old", "new", "cause"),
    [
        ("playbook.toml", 'action = "propose_dinner"', 'action = "dine"', "no action called dine"),
        ("playbook.toml", "when = {}, ", "", "needs the arguments when and venue"),
        ("playbook.toml", "[actions.propose_dinner]", '[actions.propose_dinner]\nask = "never"', "ask"),
        ("playbook.toml", "data/calendar.ics", "../calendar.ics", "inside the playbook folder"),
        ("playbook.toml", "data/calendar.ics", "data/team.ics", "no file data/team.ics"),
        ("data/venues.csv", "Trattoria Sole", "Kikyo", "two different rows are called Kikyo"),
        ("data/venues.csv", "1-2-3", "\x1b[32m1-2-3", "control character"),
        ("data/venues.csv", "1-2-3 Aozora-cho", "", "Kikyo has no address"),
        ("data/venues.csv", "https://shop.example.com/venues/kikyo", "kikyo", "picture of Kikyo"),
    ],
)
def test_a_faulty_meeting_stops_the_publish(tmp_path, file, old, new, cause):
    path = (folder := shutil.copytree(SAMPLE / "playbook", tmp_path / "playbook")) / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(Misconfigured, match=rf"playbook.toml:\d+: meetings.dinner.*{cause}"):
        read_playbook(folder)
