"""A throwaway certificate authority, with one server and one client certificate."""

import subprocess

LEAF = ["basicConstraints=CA:FALSE", "keyUsage=digitalSignature"]


class Certificates:
    """The authority has no key usage, like one from a plain `openssl req -x509`."""

    def __init__(self, folder, server_name="localhost"):
        self._folder = folder
        self.ca, key = self._issue("ca", ["basicConstraints=critical,CA:TRUE"])
        signer = ["-CA", self.ca, "-CAkey", key]
        names = f"subjectAltName=DNS:{server_name},IP:127.0.0.1"
        self.server_cert, self.server_key = self._issue("server", [*LEAF, names], signer)
        self.client_cert, self.client_key = self._issue("client", LEAF, signer)

    def server_arguments(self, port):
        return [
            *("--port", 0, "--tls-port", port, "--tls-replication", "yes", "--tls-auth-clients", "yes"),
            *("--tls-ca-cert-file", self.ca, "--tls-cert-file", self.server_cert, "--tls-key-file", self.server_key),
        ]

    def client_options(self):
        """The lab's own client does not check the server, as Python 3.13 and later would refuse this authority."""
        return {"ssl_cert_reqs": "none", "ssl_certfile": self.client_cert, "ssl_keyfile": self.client_key}

    def _issue(self, name, extensions, signer=()):
        certificate, key = f"{self._folder}/{name}.crt", f"{self._folder}/{name}.key"
        argv = ["openssl", "req", "-x509", "-config", "/dev/null", "-subj", f"/CN=lab {name}", "-days", "30", *signer]
        argv += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", key, "-out", certificate]
        for extension in extensions:
            argv += ["-addext", extension]
        subprocess.run(argv, check=True, capture_output=True)
        return certificate, key
