"""What holds for any input. `--hypothesis-profile=long` turns these into a fuzzing run."""

import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from ansible_collections.ops.cronlock.plugins.module_utils._crontab import entry
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.dialect import BUSYBOX, CRONIE, DEBIAN
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.variables import redacted_table
from ansible_collections.ops.cronlock.plugins.module_utils._model import history, keys, ticks
from ansible_collections.ops.cronlock.plugins.module_utils._model import options as kinds
from ansible_collections.ops.cronlock.plugins.module_utils._model.job import Job
from ansible_collections.ops.cronlock.plugins.module_utils._model.options import OPTIONS
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal
from ansible_collections.ops.cronlock.plugins.module_utils._model.schedule import Schedule
from ansible_collections.ops.cronlock.plugins.module_utils._model.ticks import fields_of
from cronsim import CronSim
from hypothesis import assume, example, given
from hypothesis import strategies as st
from redis.crc import key_slot

from support.planning import PaperHost, adopt, problems_in, restore

awkward = st.sampled_from(
    [*"'\"\\%#$`|&;(){}<>=*~ \t-", "é", "\udcff", "solo ", "-port=1 ", "$SHELL -c ", "'\\''", "a"]
)
texts = st.lists(
    awkward | st.characters(exclude_characters="\0\n\r", exclude_categories=["Cs"]), min_size=1, max_size=12
).map("".join)
dialects = st.sampled_from([DEBIAN, CRONIE, BUSYBOX])
fragments = st.sampled_from(
    [
        *(
            "#Ansible: other",
            "#",
            "* * * * * ",
            "@daily ",
            "0 0 30 2 * ",
            "root ",
            "A=",
            "SHELL=",
            "\r",
            "\n",
            "\n",
            "\0",
            "#PAUSED ",
        ),
        *(
            "solo -port=62000 ",
            "/opt/solo -noport ",
            "cronlock ",
            "CRONLOCK_KEY=k ",
            "flock f ",
            "-c ",
            "cd x && ",
            "sh -c '",
            "dump ",
        ),
        *(
            "solo -port=1 -name=n -set=s $SHELL -c 'x'",
            "cronlock --key=k --name=n --adopted --was=x -- $SHELL -c x",
            "-timeout=x ",
        ),
    ]
)
tables = st.lists(fragments | awkward, max_size=25).map("".join)


def values_of(kind):
    if isinstance(kind, kinds.Switch):
        return st.booleans()
    if isinstance(kind, kinds.Choice):
        return st.sampled_from(kind.words)
    if isinstance(kind, kinds.Count):
        return st.integers(kind.lowest, kind.highest)
    if isinstance(kind, kinds.Duration):
        seconds = st.integers(kind.shortest * 1000, kind.longest * 1000).map(lambda thousandths: thousandths / 1000)
        return seconds | st.just("auto") if isinstance(kind, kinds.DurationOrAuto) else seconds
    if isinstance(kind, kinds.Names):
        return st.lists(texts | st.just("a,%2C"), max_size=2).map(tuple)
    return texts


@st.composite
def jobs(draw):
    """Any job that an entry can hold. A new option of the table is in here by itself."""
    guard = draw(st.sampled_from(["solo", "cronlock"]))
    fields = {option.name: draw(values_of(option.kind)) for option in OPTIONS if option.applies_to(guard)}
    if draw(st.booleans()):
        fields |= {"timezone": "", "catch_up": 0, "after": ()}
    variables = st.lists(st.tuples(st.sampled_from(["A", "CRONLOCK_DB"]), texts), max_size=2).map(tuple)
    fields |= {"user": "root", "schedule": "*/5 * * * *", "program": f"/{draw(texts)}/{guard}", "command": draw(texts)}
    return Job(guard=guard, **fields, job_env=draw(variables), settings=draw(variables))


def test_every_field_of_a_job_is_an_option_or_has_its_own_place_in_an_entry():
    own_places = {"guard", "user", "program", "command", "job_env", "settings"}
    assert set(Job.__annotations__) == {option.name for option in OPTIONS} | own_places


@given(dialects, jobs())
def test_parsing_undoes_rendering(dialect, job):
    written = entry.render(job)
    assume(dialect is not BUSYBOX or "#" not in written)
    assert entry.parse(dialect.received(written), fields_of(job), "root") == job


@given(tables, texts, st.sampled_from(["root", "/etc/cron.d/f"]))
def test_foreign_lines_survive_any_edit(foreign, command, place):
    foreign += "\n"
    host, job = (
        PaperHost({place: foreign}),
        {"name": "ours", "user": "root", "cron_file": place.partition("root")[0] or None},
    )
    for options in (
        {"job": f"ours {command}"},
        {"job": "ours", "disabled": True},
        {"job": "ours", "guard": "cronlock"},
    ):
        host.apply(**job, **options)
        assert host.texts[place].startswith(foreign + "#Ansible: ours\n")
        assert host.apply(**job, **options).changes == []
    host.apply(**job, state="absent")
    assert host.texts.get(place, foreign if not foreign.strip() else None) == foreign


listed_jobs = st.dictionaries(st.sampled_from("abcdefgh"), st.tuples(st.sampled_from(["root", "alice"]), st.booleans()))


@given(st.lists(listed_jobs, max_size=6))
def test_ports_stay_unique_and_stable(rounds):
    host, before = PaperHost({"bob": "@daily solo -port=62003 x\n"}), {}
    for listed in rounds:
        jobs = [
            {"name": name, "user": user, "disabled": off, "job": f"x {len(listed)}"}
            for name, (user, off) in listed.items()
        ]
        host.apply(jobs=jobs, exclusive=True, port_range="62000-62008")
        ports = host.ports()
        assert set(ports) == set(listed) and len({62003, *ports.values()}) == len(ports) + 1
        assert all(ports[name] == before[name] for name in ports.keys() & before.keys())
        before = ports


@given(tables, dialects, st.sampled_from(["root", "/etc/cron.d/f"]), st.sampled_from(["solo", "cronlock"]))
def test_any_table_can_be_verified_adopted_and_restored(text, dialect, place, guard):
    host = PaperHost({place: text}, dialect)
    problems_in(host)
    assert redacted_table(text).count("\n") == text.count("\n")
    assume(not any(row.managed_job and row.prefix for row in host.table(place).rows))
    restore(host, place)
    original = host.texts[place]
    adopt(host, place, guard=guard)
    once = host.texts[place]
    problems_in(host)
    adopt(host, place, guard=guard)
    assert host.texts[place] == once
    restore(host, place)
    assert host.texts[place] == original


@given(texts, dialects)
def test_an_adopted_line_gives_its_shell_the_same_command_and_input(command, dialect):
    host = PaperHost({"root": f"* * * * * x{command}\n"}, dialect)
    [before] = host.table("root").rows
    assume(not before.calls and not adopt(host, "root").skipped)
    [after] = host.table("root").rows
    assert after.managed_job.command == before.received
    assert dialect.standard_input(after.written) == dialect.standard_input(before.written)


def field(low, high):
    number = st.integers(low, high)
    span = (
        st.tuples(number, number)
        .filter(lambda ends: ends[0] != ends[1])
        .map(lambda ends: "{}-{}".format(*sorted(ends)))
    )
    stepped = st.tuples(span | st.just("*"), st.integers(1, high)).map(lambda parts: "{}/{}".format(*parts))
    return st.just("*") | st.lists(number.map(str) | span | stepped, min_size=1, max_size=3).map(",".join)


schedules = st.tuples(field(0, 59), field(0, 23), field(1, 28), field(1, 12), field(0, 7)).map(" ".join)
CLOCK_CHANGES = [1774746000, 1792890000, 1772953200, 1793512800]  # 2026, in Berlin and New York.
instants = st.integers(1_700_000_000, 1_900_000_000) | st.builds(
    int.__add__, st.sampled_from(CLOCK_CHANGES), st.integers(-9000, 9000)
)


@given(schedules, instants, st.sampled_from(["UTC", "Europe/Berlin", "America/New_York", "Asia/Kolkata"]))
@example("15,45 2 * * *", CLOCK_CHANGES[0] - 60, "Europe/Berlin")
@example("30 2 * * *", CLOCK_CHANGES[1] - 60, "Europe/Berlin")
def test_ticks_agree_with_cronsim(text, now, zone_name):
    def zone(instant):
        return int(datetime.fromtimestamp(instant, ZoneInfo(zone_name)).utcoffset().total_seconds())

    # cronsim is asked from the day before, as it can look backwards if it starts inside a repeated hour.
    start = datetime.fromtimestamp(now - 86400, UTC).astimezone(ZoneInfo(zone_name)).replace(hour=12)
    start = start if start.timestamp() < now else start.replace(hour=0)
    expected = next(int(at.timestamp()) for at in CronSim(text, start) if at.timestamp() > now)
    schedule = Schedule(text)
    assert ticks.next_tick(schedule, now, zone) == expected
    assert ticks.latest_tick(schedule, expected + 1, zone) == expected
    assert ticks.next_tick(schedule, ticks.latest_tick(schedule, now, zone), zone) == expected


@given(
    st.lists(st.sampled_from([*"0123456789*/-,Hh()@ \t~#²", "jan", "sun", "31", "daily", "* "]), max_size=16).map(
        "".join
    )
)
def test_any_schedule_is_refused_or_fires(text):
    try:
        schedule = PaperHost().entry(schedule=text).schedule
    except Refusal:
        return
    assert re.fullmatch(r"[0-9a-z*/,@ -]+", schedule)
    assert ticks.next_tick(Schedule(schedule), 1_800_000_000, lambda instant: 0) > 1_800_000_000


key_texts = st.text("{}\\:ab", min_size=1, max_size=6) | st.just("{cronlock.a}:state")


@given(st.sampled_from(["cronlock.", "{jobs}.", "a{", "{}"]), key_texts, key_texts)
def test_distinct_names_share_no_redis_key_and_each_stays_in_one_slot(prefix, one, other):
    assume(one != other)
    lock, state = keys.keys_of(prefix, keys.key_for_name(one)).as_dict().values()
    assert key_slot(lock) == key_slot(state) and state.startswith(prefix.encode())
    assert keys.key_behind(prefix, lock) == keys.key_behind(prefix, state) == keys.key_for_name(one)
    assert not {lock, state} & set(keys.keys_of(prefix, keys.key_for_name(other)).as_dict().values())


@given(st.text(max_size=40), st.integers(0, 120))
def test_damage_costs_a_history_only_the_damaged_line(damage, at):
    line = history.Run(outcome="ran", exit_code=0, started=1_800_000_000, ended=1_800_000_001, host="web1").line()
    runs = history.parse(f"{line[:at]}{damage}{line[at:]}\n{line}")
    assert runs[-1].line() == line
