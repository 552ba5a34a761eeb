"""Self-signed certificates, and a daemon that has one."""

import shutil
import subprocess

import tap
from motleyd import Daemon


def openssl(*words):
    if not shutil.which("openssl"):
        raise tap.Skip("no openssl command")
    subprocess.run(["openssl", *map(str, words)], check=True, capture_output=True)


def certify(folder, stem="server"):
    cert, key = folder / f"{stem}.pem", folder / f"{stem}.key"
    openssl(
        *"req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test".split(),
        *("-addext", "subjectAltName=IP:127.0.0.1,DNS:pool.test", "-out", cert, "-keyout", key),
    )
    return cert, key


def secure_daemon():
    daemon = Daemon()
    daemon.cert, daemon.key = certify(daemon.folder)
    daemon.settings = {"daemon.tls_cert_file": daemon.cert, "daemon.tls_key_file": daemon.key}
    return daemon
