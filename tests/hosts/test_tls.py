"""TLS from Debian 13, whose Python checks certificates more strictly than redis-cli and curl."""

import pytest

from lab.redis_servers.certificates import Certificates
from lab.waiting import wait_for
from support import monitor
from support.modules import PYTHON, Modules, launch

pytestmark = pytest.mark.hosts


def test_python_3_13_accepts_a_plain_ca_and_still_checks_chain_and_name(lab):
    store = lab.add_host("store")
    host = lab.add_host("web1", system="cronie")
    Certificates(lab.shared, server_name="store")
    store.start_redis(
        *("--port", 0, "--tls-port", 6379, "--tls-auth-clients", "no"),
        *("--tls-cert-file", "/shared/server.crt", "--tls-key-file", "/shared/server.key"),
    )
    Modules(host).cronlock_guards()
    assert host.run("python3 -c 'import sys; print(sys.version_info >= (3, 13))'").stdout == "True\n"

    def check(*flags):
        return host.run(["/usr/local/bin/cronlock", "--check", "--tls", *flags], check=False)

    assert "lock: taken" in check("--host=store", "--tls-ca=/shared/ca.crt").stdout
    assert "CERTIFICATE_VERIFY_FAILED" in check("--host=store", "--tls-ca=/shared/client.crt").stderr
    assert "IP address mismatch" in check(f"--host={store.address}", "--tls-ca=/shared/ca.crt").stderr


def test_python_3_13_pings_a_monitor_whose_ca_is_plain(lab):
    host = lab.add_host("web1", system="cronie")
    Certificates(lab.shared)
    host.spawn([PYTHON, monitor.__file__, "8443", "/shared/pings", "/shared/server.crt", "/shared/server.key"])
    wait_for(host.path("/shared/pings").exists, "the monitor to listen")
    [job] = Modules(host).cron_guarded(name="a", job="true", ping={"success": "https://localhost:8443/ok"})["jobs"]

    launch(host, job)
    wait_for(lambda: "CERTIFICATE_VERIFY_FAILED" in host.syslog(), "an unknown authority to be refused")
    host.write("/usr/lib/ssl/cert.pem", host.read("/shared/ca.crt"))
    launch(host, job)
    [request] = wait_for(lambda: monitor.requests_in(host.read("/shared/pings")), "the ping")
    assert request["path"] == "/ok"
