import pytest

from knoot.core.durations import in_seconds


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("90", 90),
        ("0", 0),
        ("2s", 2),
        (" 2 S ", 2),
        ("2\u00a0seconds", 2),
        ("500ms", 0.5),
        (".5m", 30),
        ("1.5 min", 90),
        ("1h30m", 5400),
        ("1 hour, 30 mins and 5 secs", 5405),
        ("1d", 86_400),
    ],
)
def test_times(written, meant):
    assert in_seconds(written) == meant


@pytest.mark.parametrize(
    "written", ["", "soon", "-1", "-2s", "nan", "inf", "1h30", "1:30", "1,5s", "2 months", "s"]
)
def test_what_is_no_time_or_could_be_two_is_refused(written):
    with pytest.raises(ValueError, match="such as 90s, 5m or 1h30m"):
        in_seconds(written)
