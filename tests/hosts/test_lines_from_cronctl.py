"""A rollout reads a host's lines through its cronctl, where that is safe and gives what the module would."""

import pytest
from ansible_collections.ops.cronlock.plugins.plugin_utils._cronctl import command_for_lines, lines_in

from support.modules import Modules, set_crontab

pytestmark = pytest.mark.hosts


def test_cronctl_answers_as_the_module_does(host, modules):
    set_crontab(host, "@daily echo 'é {{ 1 }} \udcff'\n@daily solo -port=3000 mysql --password=hunter2\n", "alice")
    modules.cronlock_guards()
    modules.cron_guarded(name="a", job="true")
    lines = lines_in(host.run(f"echo Welcome; {command_for_lines()}").stdout)
    assert (len(lines["jobs"]), len(lines["unguarded"])) == (2, 1)
    assert lines.items() <= modules.cronlock_lines_info().items()


@pytest.mark.parametrize(
    "change",
    [
        "sed -i 's/revision [0-9]*/revision 1/' /usr/local/bin/cronctl",
        "chown alice /usr/local/bin/cronctl",
        "chown alice /usr/local/lib/cronlock",
        "chmod g+w /usr/local",
        "mv /usr/local/bin/cronctl /srv && ln -s /srv/cronctl /usr/local/bin",
    ],
)
def test_a_cronctl_of_another_edition_or_in_anothers_hands_is_not_run(host, modules, change):
    modules.cronlock_guards()
    host.run(change)
    done = host.run(command_for_lines(), check=False)
    assert done.returncode and not done.stdout


def test_the_module_is_sent_only_where_cronctl_cannot_answer(lab, playbooks):
    hosts = {name: lab.add_host(name, sshd=True) for name in ("current", "new", "broken", "warning")}
    for name, host in hosts.items():
        set_crontab(host, "@daily echo '{{ 6 * 7 }}'\n")
        host.write("/srv/python", '#!/bin/sh\ntouch /srv/module-came\nexec /usr/bin/python3 "$@"\n', 0o755)
        playbooks.host_vars(name, ansible_python_interpreter="/srv/python")
        if name != "new":
            Modules(host).cronlock_guards()
    hosts["broken"].run("rm -r /usr/local/lib/cronlock/cronctl-*")
    hosts["warning"].run("truncate --size=65M /etc/cron.d/huge")
    done = playbooks.tasks(
        {"ops.cronlock.cronlock_lines_info": {}, "register": "cron"},
        {"ansible.builtin.assert": {"that": "cron.unguarded[0].command is search('6 . 7')"}},
    )
    assert [name for name, host in hosts.items() if not host.path("/srv/module-came").exists()] == ["current"]
    assert "/etc/cron.d/huge" in done.words
