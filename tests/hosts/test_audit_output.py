"""What a failed job printed, from the host to the audit's files."""

import html

import pytest

from support.modules import Modules, launch

pytestmark = pytest.mark.hosts
PRINTED = "<b>vendor</b> returned {{ 500 + 3 }}"


def test_output_reaches_the_report_only_on_request_and_as_text(lab, playbooks):
    host = lab.add_host("web1", sshd=True)
    host.write("/srv/answer", f"{PRINTED}\n\x1b[2J")
    [job] = Modules(host).cron_guarded(name="sync", job="cat /srv/answer; exit 3", output="keep")["jobs"]
    launch(host, job)
    page, data = (playbooks.folder / f"cronlock-audit.{ending}" for ending in ("html", "json"))

    playbooks.run("audit")
    assert "vendor" not in page.read_text() + data.read_text()
    assert "on web1: failed, exit 3" in page.read_text()

    done = playbooks.run("audit", cronlock_audit_output="true")
    assert html.escape(PRINTED) in page.read_text() and PRINTED in data.read_text()
    assert "\x1b" not in page.read_text() and "vendor" not in done.stdout
