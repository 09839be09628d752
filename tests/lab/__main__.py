"""A lab that outlives the command that made it, for molecule.

The spec maps host names to their settings, all optional:

    hosts:
      web:
        count: 3               # web1, web2 and web3
        groups: [workers]
        system: cronie         # Debian 13 with cronie, cron197 or systemd-cron, in place of the machine's own;
                               # or systemd: the machine's own, booted by systemd
        users: [alice]
        timezone: Europe/Berlin
        hide: [/usr/lib/python3/dist-packages/redis]
        speed: 20              # with skew and start_at: cron's clock, whoever starts it
        cron: true             # start it now
      store:
        sshd: false            # leaves the host out of the inventory
        redis: [--port, 7000]  # or true
"""

import argparse
import json
import os
import signal
import sys
import traceback
from pathlib import Path

import yaml

from lab import Lab, ssh
from lab.namespaces import pull_plug, start_time
from lab.waiting import wait_for

INVENTORY = "inventory/hosts.yml"
STATE = "lab.json"


def add_host(lab, name, speed=1, skew=0, start_at=None, cron=False, redis=False, sshd=True, **options):
    host = lab.add_host(name, sshd=sshd, **options)
    (host.start_cron if cron else host.set_clock)(speed, skew, start_at)
    if redis is not False:
        arguments = [] if redis is True else redis
        port = arguments[arguments.index("--port") + 1] if "--port" in arguments else 6379
        host.start_redis(*arguments, port=port)


def build(lab, folder, spec):
    groups = {}
    for stem, settings in spec["hosts"].items():
        settings = dict(settings or {})
        copies = settings.pop("count", None)
        names = [f"{stem}{number + 1}" for number in range(copies)] if copies else [stem]
        for group in settings.pop("groups", []):
            groups.setdefault(group, []).extend(names)
        for name in names:
            add_host(lab, name, **settings)
    command = ["env", f"PYTHONPATH={Path(__file__).parents[1]}", sys.executable, "-m", "lab"]
    lab.inventory(folder / INVENTORY, groups, {"lab_command": command, "lab_folder": str(folder)})
    state = {
        "keeper": [os.getpid(), start_time(os.getpid())],
        "hosts": {name: [host.pid, start_time(host.pid)] for name, host in lab.hosts.items()},
        "folder": str(lab.folder),
    }
    (folder / STATE).write_text(json.dumps(state))


def keep(folder, spec, report):
    """Own the lab in the background until SIGTERM. The parent reads any error from report, until it closes."""
    os.setsid()
    for descriptor in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    with Lab() as lab:
        build(lab, folder, spec)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # unreaped servers would hold up the end of their host
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        report.close()
        signal.sigwait([signal.SIGTERM])


def up(folder, spec):
    spec = yaml.safe_load(spec.read_text())
    down(folder)
    reader, writer = os.pipe()
    if os.fork() == 0:
        with open(writer, "w", buffering=1) as report:
            try:
                keep(folder, spec, report)
            except Exception:
                traceback.print_exc(file=report)
            finally:
                os._exit(0)
    os.close(writer)
    with open(reader) as report:
        error = report.read()
    if not (folder / STATE).exists():
        sys.exit(f"{error}the lab did not come up")


def is_running(pid, started):
    return start_time(pid) == started


def destroy_host(folder, name):
    state = json.loads((folder / STATE).read_text())
    if name not in state["hosts"]:
        sys.exit(f"the lab has no host named {name}")
    pid, started = state["hosts"][name]
    ssh.doorway(Path(state["folder"]), name).unlink(missing_ok=True)
    if is_running(pid, started):
        pull_plug(pid)
        wait_for(lambda: not is_running(pid, started), f"{name} to end")


def down(folder):
    if not (folder / STATE).exists():
        return
    state = json.loads((folder / STATE).read_text())
    pid, started = state["keeper"]
    if is_running(pid, started):
        os.kill(pid, signal.SIGTERM)
        wait_for(lambda: not os.path.exists(state["folder"]), "the lab to end")
    (folder / INVENTORY).unlink(missing_ok=True)
    (folder / STATE).unlink()


def main():
    parser = argparse.ArgumentParser("lab", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = parser.add_subparsers(required=True)

    def add_command(name, function, summary):
        command = commands.add_parser(name, help=summary)
        command.add_argument("folder", type=lambda text: Path(text).absolute())
        command.set_defaults(function=function)
        return command

    add_command("up", up, f"start a lab and write FOLDER/{INVENTORY}").add_argument("spec", type=Path)
    add_command("destroy-host", destroy_host, "pull one host's plug").add_argument("name")
    add_command("down", down, "end the lab, if there is one")
    arguments = vars(parser.parse_args())
    arguments.pop("function")(**arguments)


if __name__ == "__main__":
    main()
