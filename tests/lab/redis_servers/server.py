"""One Redis server on loopback."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import redis

from lab.redis_process import RedisProcess
from lab.redis_servers.certificates import Certificates
from lab.redis_servers.resources import LOOPBACK, Resources

# A server is killed when the thread that started it ends, so all are started by one that lasts.
_launcher = ThreadPoolExecutor(max_workers=1)


class RedisServer(RedisProcess, Resources):
    """tls is a boolean, or Certificates to share with other servers."""

    def __init__(self, *config_arguments, password=None, tls=False, port=None):
        Resources.__init__(self)
        with self.starting():
            folder = self.temporary_folder()
            port = port or self.reserve_port()
            self.password = password
            self.tls = Certificates(folder) if tls is True else tls or None
            arguments = ["--bind", LOOPBACK]
            if password:
                arguments += ["--requirepass", password, "--masterauth", password]
            if self.tls:
                arguments += self.tls.server_arguments(port)
            RedisProcess.__init__(self, folder, port, [*arguments, *config_arguments])
            self.push(self._show_log_after_failure)
            self.callback(self.kill)
            # Unlike Redis(), from_url never sends a command twice.
            self.client = redis.Redis.from_url(
                f"{'rediss' if self.tls else 'redis'}://{LOOPBACK}:{port}",
                password=password,
                protocol=2,
                decode_responses=True,
                socket_timeout=10,
                **(self.tls.client_options() if self.tls else {}),
            )
            self.callback(self.client.close)
            self.start()

    def __repr__(self):
        return f"<RedisServer {self.port}>"

    def replication(self):
        try:
            return self.client.info("replication")
        except redis.ConnectionError:  # a sentinel that changes a server's role also drops its clients
            return self.client.info("replication")

    def is_replica_of(self, master):
        info = self.replication()
        return info.get("master_port") == master.port and info["master_link_status"] == "up"

    def _show_log_after_failure(self, kind, error, traceback):
        if error:
            print(f"The log of {self}:\n{self.log()}")

    def _launch(self, argv, **options):
        argv = ["setpriv", "--pdeathsig", "KILL", *argv]
        return _launcher.submit(subprocess.Popen, argv, cwd=self.folder, **options).result()

    def _is_ready(self):
        try:
            return self.client.ping()
        except (redis.AuthenticationError, redis.ResponseError):
            return True  # it answers, and the test's own arguments shut this client out
        except redis.ConnectionError:
            return False
