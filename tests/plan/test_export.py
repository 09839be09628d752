"""Lines become the role's variables, and rolling those out changes no line's meaning."""

import re

import pytest
import yaml
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.adopted import original
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.dialect import BUSYBOX, CRONIE, DEBIAN
from ansible_collections.ops.cronlock.plugins.module_utils._crontab.table import rows_in
from ansible_collections.ops.cronlock.plugins.module_utils._model.problems import Refusal
from ansible_collections.ops.cronlock.plugins.module_utils._plan.adopt.naming import naming_of
from ansible_collections.ops.cronlock.plugins.plugin_utils._export import folder, summary
from ansible_collections.ops.cronlock.plugins.plugin_utils._export.folder import scalar
from ansible_collections.ops.cronlock.plugins.plugin_utils._export.layout import Inventory, files_for
from hypothesis import assume, example, given
from hypothesis import strategies as st

from support.exporting import Loader, answer_of, export, exported_jobs, jobs_in
from support.planning import PaperHost, adopt

CERTBOT = r"test -x /usr/bin/certbot -a \! -d /run/systemd && perl -e 'sleep int(rand(43200))' && certbot -q renew"


def host_with(text, name="web1", **options):
    return PaperHost({"root": text}, name=name, **options)


def names_by_file(texts):
    return {path.rpartition("/")[0]: [job["name"] for job in jobs_in(text)] for path, text in texts.items()}


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (CERTBOT, "certbot"),
        ("test -x /usr/sbin/anacron || { cd / && run-parts --report /etc/cron.daily; }", "cron-daily"),
        ("if [ $(date +%w) -eq 0 ]; then /usr/lib/zfs/scrub; fi", "scrub"),
        ("command -v sa1 >/dev/null && sa1 1 1", "sa1"),
        (". ~/.profile; cd /srv && nice -n 19 timeout 5m python3 -u Send_Mail.py >>log 2>&1", "send-mail"),
        ("sudo -u www-data php /srv/shop/artisan queue:retry all", "artisan-queue-retry"),
        ("su -s /bin/sh app -c 'cd /srv && bundle exec rake sitemap'", "rake-sitemap"),
        ("bash -lc 'echo start; /opt/billing/bin/run.sh'", "billing-run"),
        ("find /var/tmp -mtime +7 -delete", "find-tmp"),
        ("curl -fsS https://www.example.org/cron.php?a=1", "curl-example-org"),
        ("systemctl restart nginx", "systemctl-restart-nginx"),
        ("date >>/tmp/alive", "date"),
        (">/tmp/log", "job"),
        ("sleep $[(RANDOM%9)+1]; poll", "poll"),
        ("seq 4 | xargs -P 4 -I N /srv/resize.sh N", "resize"),
        ("find /var/tmp -print0 | xargs -0 -n1 rm -f", "rm-tmp"),
        ("xargs -a /etc/sites -d ' ' -I {} sh -c 'warm {}'", "warm"),
        ("dump && ls /srv/old | xargs rm", "dump"),
        ("apt-get -y upgrade && sudo /sbin/shutdown -r +5", "reboot"),
        ("ping -c1 gateway || systemctl reboot", "reboot"),
        ("sync; init 6", "reboot"),
        ("dump; shutdown -h now", "shutdown"),
        ("dump; poweroff", "shutdown"),
        ("dump; shutdown -c", "dump"),
        ("dump; /opt/shop/bin/shutdown; ssh db reboot", "dump"),
    ],
)
def test_a_name_says_what_the_job_does(command, name):
    assert naming_of(command).stem == name


def test_the_yaml_has_only_what_matters():
    tables = {
        "root": "#Ansible: Nightly backup\n0 3 * * * /srv/backup.sh --full\n@reboot docker ps --format '{{.ID}}'\n",
        "/etc/cron.d/shop": 'PATH=/bin\n*/5 * * * * alice echo "at: $(date +\\%F)" | /srv/mailer\n',
    }
    host = PaperHost(tables)
    adopt(host, "/etc/cron.d/shop", guard="cronlock")
    [adopted] = [row.name for row in host.table("/etc/cron.d/shop").rows]
    expected = f"""---
# Cron jobs of web1, from ops.cronlock.export.
cronlock_merge_jobs: true

cronlock_jobs_web1:
  # Remove the ansible.builtin.cron task of this name, which would unguard it again.
  - name: Nightly backup
    schedule: "0 3 * * *"
    job: /srv/backup.sh --full
    release_on_exit: true

  - name: docker-ps
    schedule: "@reboot"
    job: !unsafe "docker ps --format '{{{{.ID}}}}'"
    release_on_exit: true

  - name: mailer
    schedule: "*/5 * * * *"
    user: alice
    cron_file: shop
    job: 'echo "at: $(date +%F)" | /srv/mailer'
    guard: cronlock
    key: {adopted}
    release_on_exit: true
    replaces: {adopted}
    job_env:
      PATH: /bin
"""
    assert export(host) == {"host_vars/web1/cronlock_jobs_web1.yml": expected}


@pytest.mark.parametrize("is_adopted", [False, True])
@pytest.mark.parametrize(
    ("line", "options"),
    [
        ("solo -port=5000 -timeout=60 dump >log", {"job": "dump >log", "port": 5000, "timeout": 60}),
        ("solo -port=5000 'dump; tidy'", {"job": "dump; tidy", "port": 5000, "lock_children": True}),
        ("CRONLOCK_KEY=k cronlock dump", {"job": "dump", "guard": "cronlock", "key": "k", "release_on_exit": True}),
    ],
)
def test_a_hand_written_guard_becomes_options(line, options, is_adopted):
    host = host_with(f"@daily {line}\n")
    [lock] = host.table("root").rows[0].locks
    if is_adopted:
        adopt(host, "root")
    [job] = exported_jobs(host)
    assert options.items() <= job.items()
    host.apply(jobs=[job])
    assert [(row.name, row.locks) for row in host.table("root").rows] == [("dump", [lock])]


@pytest.mark.parametrize(
    ("line", "command"),
    [
        ("cd /srv && solo -port=5000 'a; b'", "cd /srv && /bin/sh -c 'a; b'"),
        ("solo -port=5000 time dump", "/usr/bin/env time dump"),
        ("CRONLOCK_KEY=k LANG=C cronlock dump", "CRONLOCK_KEY=k LANG=C /usr/bin/env dump"),
    ],
)
def test_a_command_that_a_shell_would_start_in_another_way_keeps_its_stand_in(line, command):
    host = host_with(f"@daily {line}\n")
    assert "adopt it first" in answer_of(host).left[0].reason
    adopt(host, "root")
    assert [job["job"] for job in exported_jobs(host)] == [command]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("@daily mail root%hello", "input after a bare %"),
        ("@daily mysqldump -phunter2 shop", "seems to hold a secret"),
        ("@daily dump && curl https://hc-ping.com/hunter2", "with ping"),
        ("@daily dump caf\udce9", "not UTF-8"),
        ("0 1 * * 1-5 dump\n0 5 * * 0,6 dump", "shares a lock with"),
        ("@daily dump\n@daily dump", "remove one, or adopt both first|adopt it first"),
        ("#Ansible: a\n@daily dump\n#Ansible: a\n@daily tidy", "also named 'a'"),
        (r"@daily grep '\\\%' log", "adopt it first|another command"),
        ("*/90 * * * * dump", r"^minute '\*/90' steps out of its range"),
        ("@daily solo -port=5000 -sleep=9 dump", "cannot keep its guard's sleep"),
        ("@daily CRONLOCK_DB=2 cronlock dump", "cannot keep the CRONLOCK_DB"),
        ("* * * * * sleep 30; poll", "its sleep would hold the lock"),
        ("* * * * * poll\n* * * * * sleep 30; poll", "shares a lock with|its sleep would hold"),
        ("* * * * * php artisan schedule:run", "starts other tasks"),
        ("@daily flock /tmp/f dump", "already uses flock"),
        ("@daily dump " + "x" * 900, "too long"),
    ],
)
def test_what_cannot_be_a_job_is_listed_with_the_reason_and_stays(text, reason):
    host = host_with(f"@hourly first\n{text}\n@hourly last\n")
    answer = answer_of(host)
    assert len(answer.left) == len(host.table("root").rows) - 2
    assert all(re.search(reason, line.reason) for line in answer.left), answer.left
    assert "hunter2" not in repr(answer)
    jobs = exported_jobs(host)
    assert [job["name"] for job in jobs] == ["first", "last"]
    host.apply(jobs=jobs)
    assert f"\n{text}\n" in host.texts["root"]


def test_secrets_and_mailto_stay_in_the_table_and_the_export_gives_their_tasks():
    secrets = "DB_PASSWORD=hunter2\nDB=postgres://app:hunter2@db/app\nSTRIPE=hunter2hunter2hunter2\n"
    [text] = export(PaperHost({"alice": f"MAILTO=ops@example.com\nAPP_ENV=prod\n{secrets}@daily payouts\n"})).values()
    [job] = jobs_in(text)
    assert job["job_env"] == {"APP_ENV": "prod"} and "hunter2" not in text
    tasks = yaml.safe_load("\n".join(re.findall(r"^# ([- ] .*)", text, re.M)))
    assert {"ansible.builtin.cron": {"env": True, "name": "MAILTO", "job": "ops@example.com", "user": "alice"}} in tasks
    assert [task["ansible.builtin.cron"]["name"] for task in tasks if task.get("no_log")] == job["needs_env"]
    with pytest.raises(Refusal, match=r"job 'payouts': it needs 'DB', which the crontab of alice .* does not set"):
        PaperHost().apply(jobs=[job])
    assert PaperHost({"alice": secrets}).apply(jobs=[job]).rows


def test_variables_that_would_not_fit_on_the_line_stay_in_the_table():
    [job] = exported_jobs(PaperHost({"root": f"PATH={'/bin:' * 190}\n@daily dump\n"}))
    assert job["needs_env"] == ["PATH"] and "job_env" not in job


def test_cronies_zone_becomes_the_jobs():
    [job] = exported_jobs(PaperHost({"root": "CRON_TZ=Asia/Tokyo\n0 3 * * * dump\n"}, CRONIE))
    assert job["timezone"] == "Asia/Tokyo"


def test_a_lock_that_its_table_sets_up_is_not_exported():
    [left] = answer_of(PaperHost({"root": "CRONLOCK_HOST=db\n@daily cronlock dump\n"})).left
    assert "cannot keep the CRONLOCK_HOST" in left.reason


def test_a_packages_file_is_taken_only_if_it_is_adopted():
    host = PaperHost({"/etc/cron.d/certbot": f"@daily root {CERTBOT}\n", "/etc/crontab": "@daily root dump\n"})
    untouched = answer_of(host, owned=["/etc/cron.d/certbot"])
    assert not untouched.lines
    assert "/etc/cron.d/certbot, /etc/crontab\n" in summary.render("folder", [], [untouched], {}, check_mode=False)
    for place in host.texts:
        adopt(host, place)
    adopted = answer_of(host, owned=["/etc/cron.d/certbot"])
    assert [line.naming.stem for line in adopted.lines] == ["certbot"]
    assert ["cannot live in /etc/crontab" in line.reason for line in adopted.left] == [True]


def test_an_adopted_line_that_cron_no_longer_runs_is_left():
    host = PaperHost({"/etc/cron.d/f": "@daily alice dump\n@daily bob tidy\n"})
    adopt(host, "/etc/cron.d/f")
    host.texts["/etc/cron.d/f"] = host.texts["/etc/cron.d/f"].replace(" alice ", " gone ")
    first, second = answer_of(host).left
    assert first.reason.startswith("there is no user 'gone'") and second.reason.startswith("cron does not run it")


def test_a_paused_line_stays_paused():
    host = host_with("@daily dump\n")
    adopt(host, "root")
    host.texts["root"] = "#PAUSED [1 deploy] " + host.texts["root"]
    host.apply(jobs=exported_jobs(host))
    assert [(row.name, row.is_paused) for row in host.table("root").rows] == [("dump", True)]


@pytest.fixture
def fleet():
    web = "@daily rotate\n@hourly thumbs\n"
    hosts = [host_with(web + "@weekly report\n", "web1"), host_with(web, "web2"), host_with("@daily rotate\n", "db-1")]
    adopt(hosts[1], "root")
    return hosts


def test_shared_jobs_are_written_once_whether_or_not_each_host_has_adopted_them(fleet):
    texts = export(*fleet, groups={"web": ["web1", "web2"], "db": ["db-1"]})
    assert names_by_file(texts) == {
        "group_vars/all": ["rotate"],
        "group_vars/web": ["thumbs"],
        "host_vars/web1": ["report"],
    }
    assert export(*reversed(fleet), groups={"web": ["web2", "web1"]}) == texts
    fleet[1].apply(jobs=jobs_in(*(text for path, text in texts.items() if "group" in path)))
    assert [row.name for row in fleet[1].table("root").rows] == ["rotate", "thumbs"]


def test_no_group_of_a_silent_host_gets_a_job(fleet):
    groups = {"all": ["web1", "web2", "db-1", "db-2"], "web": ["web1", "web2"], "db": ["db-1", "db-2"]}
    assert names_by_file(export(*fleet, groups=groups)) == {
        "group_vars/web": ["rotate", "thumbs"],
        "host_vars/db-1": ["rotate"],
        "host_vars/web1": ["report"],
    }


def test_a_shared_job_never_replaces_another_line_of_one_of_its_hosts():
    """The adopted name of the job on web1 is that of another line on web2."""
    hosts = [host_with("@daily dump\n"), host_with("@hourly dump\n", "web2")]
    for host in hosts:
        adopt(host, "root")
    hosts[1].texts["root"] += "A=1\n@daily dump\n"
    assert list(names_by_file(export(*hosts))) == ["host_vars/web1", "host_vars/web2"]


def test_names_are_told_apart_by_what_differs_and_take_none_that_is_in_use():
    web1 = host_with("0 1 * * * pg_dump -Fc shop\n0 2 * * * pg_dump -Fc blog\n1 0 * * * tidy\n@daily sync\n")
    web2 = host_with("2 0 * * * tidy\n@daily report\n", "web2")
    web2.apply(name="sync", job="other")
    lists = {"web2": {"cronlock_jobs": [{"name": "report", "job": "another"}]}}
    assert names_by_file(export(web1, web2, lists=lists)) == {
        "host_vars/web1": ["pg-dump-shop", "pg-dump-blog", "tidy", "sync-daily"],
        "host_vars/web2": ["tidy", "report-daily"],
    }


@pytest.mark.parametrize(
    "names",
    [
        {"sync --site=shop": "sync-shop", "sync --site=blog": "sync-blog"},
        {"prune --days 7": "prune-days-7", "prune --days 30": "prune-days-30", "prune": "prune"},
        {"bill 2025": "bill-2025", "bill 2026": "bill-2026"},
        {"curl http://app/a/mail.php": "curl-app-mail", "curl http://app/a/feed.php": "curl-app-feed"},
        {"dump && upload": "dump-upload", "dump && verify": "dump-verify"},
        {"df >/tmp/disk.log 2>&1": "df-disk", "df >/tmp/space.log": "df-space"},
        {"do-it send_all_customer_bills": "do-it-bills", "do-it send_all_customer_offers": "do-it-offers"},
        {f"dump {db} --{how}": f"dump-{db}-{how}" for db in ("shop", "blog") for how in ("full", "diff")},
        {"dump shop": "dump-shop", "dump shop --full": "dump-full", "dump blog": "dump-blog"},
        {"apt clean": "apt-clean", "apt update >/tmp/clean.log": "apt-update"},
        {"tidy": "tidy", "tidy;": "tidy-2"},
    ],
)
def test_any_argument_that_differs_comes_before_a_counter(names):
    host = host_with("".join(f"@daily {command}\n" for command in names))
    assert {job["job"]: job["name"] for job in exported_jobs(host)} == names


def test_equal_commands_are_told_apart_by_their_schedules():
    names = {"@daily": "daily", "5 3 * * *": "at-0305", "*/5 * * * *": "every-5", "7 * * * *": "minute-7"}
    host = host_with("".join(f"{when} solo -port={5000 + number} poll\n" for number, when in enumerate(names)))
    assert [job["name"] for job in exported_jobs(host)] == [f"poll-{name}" for name in names.values()]


def comments_in(text):
    return re.findall(r"^  # (?!Remove the ansible)(.*)", text, re.M)


@pytest.mark.parametrize(
    ("above", "comment"),
    [
        ("# Other\n\n#####\n## For the\tauditors\n  # Ask Kim\n#####", ["For the auditors", "Ask Kim"]),
        ("# Ours\n#Ansible: dump", ["Ours"]),
        ("# See crontab(5)\n# m h  dom mon dow   command\n# Ours", ["Ours"]),
        ("# .-- minute (0 - 59)\n# | .-- hour (0 - 23)\n# | |\n# * * * * *", []),
        ("# (Cron version 3)", []),
        ("# vim: ft=crontab", []),
        ("# Other\n#@daily tidy", []),
        ("# Other\n#MAILTO=kim", []),
        ("# A long story\n" * 6 + "# ends", []),
        ("# Was mysql -phunter2\n# Password: hunter2 x", ["Was mysql -p********", "Password: ********"]),
        ("# Use hunter2hunter2hunter2 at https://wiki/dump", ["Use ******** at https://wiki/dump"]),
        ("# a\r- name: b\u2028c\x85{{ d }}\x1b\udcff", ["a - name: b c {{ d }}??"]),
    ],
)
def test_a_lines_own_comment_goes_with_its_job(above, comment):
    host = host_with(f"{above}\n@daily dump\n@hourly poll\n")
    for _ in ("as written", "adopted"):
        [text] = export(host).values()
        assert comments_in(text) == comment and not comments_in(text.partition("- name: dump")[2])
        assert [job["name"] for job in jobs_in(text)] == ["dump", "poll"]
        adopt(host, "root")


def test_hosts_share_a_job_whatever_their_comments():
    texts = export(host_with("@daily dump\n"), host_with("# Ours\n@daily dump\n", "web2"))
    assert {path: comments_in(text) for path, text in texts.items()} == {
        "group_vars/all/cronlock_jobs_all.yml": ["Ours"]
    }


def test_defaults_of_the_role_do_not_move_a_line():
    host = host_with("@daily dump\n")
    defaults = {"user": "alice", "cron_file": "jobs", "guard": "cronlock"}
    host.apply(jobs=jobs_in(*export(host, defaults={"web1": defaults}).values()), job_defaults=defaults)
    assert [(row.table.owner, row.managed_job.guard) for row in rows_in(host.tables())] == [("root", "solo")]


def export_to(dest, host):
    """Returns the warnings."""
    earlier = list(folder.earlier_files(dest, lambda path: yaml.load(path.read_text(), Loader)))
    inventory = Inventory({}).with_lists((file.scope, file.lists) for file in earlier)
    hosts = [answer_of(host)]
    files = files_for(hosts, inventory)
    folder.write_all(folder.new_texts(dest, files))
    return list(summary.warnings(files, hosts, inventory, earlier))


def contents(dest):
    return {str(path.relative_to(dest)): path.read_text() for path in dest.rglob("*") if path.is_file()}


def test_exporting_again_only_adds_what_is_new(tmp_path):
    host = host_with("@daily dump\n")
    export_to(tmp_path, host)
    file = tmp_path / "host_vars/web1/cronlock_jobs_web1.yml"
    file.write_text(file.read_text() + "    timeout: 1h\n")
    edited = contents(tmp_path)
    assert export_to(tmp_path, host) == [] and contents(tmp_path) == edited
    host.apply(jobs=jobs_in(file.read_text()))
    host.texts["root"] += "@weekly dump everything\n"
    assert export_to(tmp_path, host) == []
    after = contents(tmp_path)
    [added] = jobs_in(after.pop("host_vars/web1/cronlock_jobs_web1_2.yml"))
    assert after == edited and added["name"] == "dump-everything"


def test_an_exported_job_whose_line_has_gone_is_pointed_out(tmp_path):
    export_to(tmp_path, host_with("@daily dump\n"))
    [warning] = export_to(tmp_path, host_with("@daily dump --all\n"))
    assert re.fullmatch(r"job 'dump' in .*_web1.yml has no line on web1, and a rollout would add it there", warning)


def test_a_folder_that_would_hide_a_persons_file_is_refused(tmp_path):
    (tmp_path / "host_vars").mkdir()
    (tmp_path / "host_vars/web1.yml").write_text("mine: true\n")
    with pytest.raises(Refusal, match=r"would hide .*web1.yml"):
        export_to(tmp_path, host_with("@daily dump\n"))
    assert contents(tmp_path) == {"host_vars/web1.yml": "mine: true\n"}


def test_a_write_that_fails_leaves_nothing(tmp_path):
    (tmp_path / "mine.yml").write_text("mine")
    with pytest.raises(Refusal, match="has appeared"):
        folder.write_all({tmp_path / "a/b/new.yml": "new", tmp_path / "mine.yml": "ours"})
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


pieces = st.sampled_from(
    [*"'\"\\%#$`|&;(){}<>=*~:!@ \t-", "é", "\x85", "\xa0", "\u2028", "\udcff", "\\%", "{{", ": ", " #", "no", "1", "a"]
)
texts = st.lists(pieces | st.characters(exclude_characters="\0\n", exclude_categories=["Cs"]), max_size=8).map("".join)
starts = st.sampled_from(["dump", "dump ", "tidy ", "sleep 30; dump", "solo -port=5000 dump ", "cronlock dump "])
schedules = st.sampled_from(["* * * * *", "05 3 * * Sun", "@daily", "@reboot"])
lines = st.tuples(
    st.sampled_from(["", "", "", "SHELL=/bin/bash\n", "A=1\n", "#Ansible: dump\n", "#Ansible: yes\n", "#"]),
    schedules,
    starts | st.builds(str.__add__, starts, texts),
)


@given(texts.filter(lambda text: "\udcff" not in text))
@example("x " * 200)
def test_any_text_comes_back_from_one_line_of_yaml(text):
    assert yaml.load(f"- job: {scalar(text)}\n", Loader) == [{"job": text}]
    assert len(scalar(text).splitlines()) == 1


def surroundings(row):
    return row.table.path, row.user, row.schedule.lower(), row.prefix, row.environment, row.standard_input


def commands_that_mean(row):
    """Blanks around a command mean nothing, unless one is escaped. A hand-written guard goes, or has a stand-in."""
    line = original(row)
    commands = {row.command, line.bare_command} if line.calls else {line.command}
    trimmed = {command.strip(" \t") for command in commands if not command.rstrip(" \t").endswith("\\")}
    return commands | trimmed


@given(
    st.lists(lines, min_size=1, max_size=4),
    st.sampled_from([DEBIAN, CRONIE, BUSYBOX]),
    st.sampled_from(["root", "alice", "/etc/cron.d/f"]),
    st.sampled_from([None, "solo", "cronlock"]),
)
def test_export_and_rollout_keep_any_adoptable_lines_meaning(lines, dialect, place, guard):
    user = "bob " if place.startswith("/") else ""
    host = PaperHost({place: "".join(f"{above}{when} {user}{command}\n" for above, when, command in lines)}, dialect)
    if guard:
        adopt(host, place, guard=guard)
    before = host.table(place).rows
    left = {int(line.where.split()[-1]) - 1 for line in answer_of(host).left}
    jobs = exported_jobs(host)
    host.apply(jobs=jobs)
    for old, new in zip(before, rows_in(host.tables()), strict=True):
        if old.index in left or not old.is_enabled:
            assert new.text == old.text
            continue
        assert new.managed_job.job_set == "default" and new.locks[: len(old.locks)] == old.locks
        assert surroundings(new) == surroundings(old) and new.command in commands_that_mean(old)
    assert host.apply(jobs=jobs).changes == []
    assert exported_jobs(host) == []


@given(st.text("ab /'\"$|;&<>*{}:\\", max_size=12), schedules, st.sampled_from([None, "solo", "cronlock"]))
def test_an_ordinary_line_is_always_exported(text, schedule, guard):
    """Else an export that listed every line would pass for one that keeps their meaning."""
    line = f"{schedule} dump {text} $(date +\\%F)\n"
    assume(not adopt(host_with(line), "root").skipped)
    host = host_with(line)
    if guard:
        adopt(host, "root", guard=guard)
    assert [job["job"] for job in exported_jobs(host)] == [original(host.table("root").rows[0]).received]
