"""What is suggested for a zone that the host does not know."""

import pytest
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal
from ansible_collections.ops.cronlock.plugins.module_utils._plan.apply.values import folded, zone_named

NAMES = """Pacific/Easter America/New_York America/San_Juan America/Boise America/Indiana/Knox Asia/Baku Asia/Dili
Asia/Tokyo Europe/Berlin Europe/London Iceland EST Etc/GMT+2 Australia/West Brazil/West"""
ZONES = {folded(name): name for name in NAMES.split()}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("Asia/Tokio", "Asia/Tokyo"),
        ("Amerika/New_York", "America/New_York"),
        ("America/NewYork", "America/New_York"),
        ("Europe/Berrlin", "Europe/Berlin"),
        ("Europe/Lodnon", "Europe/London"),
        ("new york", "America/New_York"),
        ("America/Knox", "America/Indiana/Knox"),
    ],
)
def test_a_slip_or_a_bare_city_gets_its_zone(typed, meant):
    with pytest.raises(Refusal, match=f"did you mean {meant}\\?"):
        zone_named(typed, ZONES)


@pytest.mark.parametrize(
    "typed",
    [
        *("US/Eastern", "Eastern", "Pacific/Eastern", "America/San_Jose", "America/Boston", "America/London"),
        *("Asia/Bali", "Asia/Dehli", "Ireland", "IST", "GMT+2", "Etc/GMT+22", "West", "/"),
    ],
)
def test_similar_letters_suggest_no_other_place(typed):
    with pytest.raises(Refusal, match="give a name such as America/New_York"):
        zone_named(typed, ZONES)
