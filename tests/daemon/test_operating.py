"""TLS, signals and the systemd unit, as an operator meets them."""

import contextlib
import gzip
import http.client
import http.server
import json
import os
import random
import re
import shutil
import signal
import socket
import ssl
import subprocess
import tempfile
import threading
import warnings
from pathlib import Path

import tap
from certificates import certify, openssl, secure_daemon
from motleyd import MOTLEYD, Daemon, until


def connect(daemon, version=None):
    """Gives the daemon a new connection, which trusts only the certificate's file as it is now."""
    context = ssl.create_default_context(cafile=daemon.cert)
    context.options &= ~getattr(ssl, "OP_IGNORE_UNEXPECTED_EOF", 0)
    if version:
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)
            context.minimum_version = context.maximum_version = version
    daemon.connection = http.client.HTTPSConnection(daemon.address, context=context, timeout=60)
    daemon.connection.connect()
    return daemon.connection


def failed_reload(daemon):
    return daemon.reload("the config was not reloaded, and the old one holds")["error"]


def test_tls_carries_large_bodies_both_ways_and_early_refusals():
    content = random.Random(1).randbytes(12 << 20)
    with secure_daemon() as daemon:
        assert daemon.url.startswith("https://")
        for version in ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3:
            connect(daemon, version)
            assert daemon.request("GET", f"/v1/blobs/{daemon.put(content)}").body == content
            packed = daemon.request("GET", "/openapi.json", headers={"Accept-Encoding": "gzip"})
            assert json.loads(gzip.decompress(packed.body)) == daemon.call("GET", "/openapi.json")
            daemon.refuses(401, "token", "POST", "/v1/blobs", content, token=None)
        connect(daemon)
        daemon.call("GET", "/v1/stats", headers={"Host": "pool.test"})
        daemon.refuses(403, "daemon.hosts", "GET", "/v1/stats", headers={"Host": "other.test"})
        plain_origin = {"Origin": f"http://{daemon.address}"}
        daemon.refuses(403, "another origin", "GET", "/v1/stats", headers=plain_origin)


def test_tls_holds_no_event_back_for_the_next():
    has_all = threading.Event()

    class Endpoint(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            event = b'data: {"choices": [{"text": "%s"}]}\n\n' % (b"a" * 1000)
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + event * 200)
            has_all.wait(120)
            self.wfile.write(b"data: [DONE]\n\n")

    daemon = secure_daemon()
    daemon.flags = ("--models", daemon.folder / "models")
    with http.server.HTTPServer(("127.0.0.1", 0), Endpoint) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        (folder := daemon.folder / "models/far").mkdir(parents=True)
        where = {"url": f"http://127.0.0.1:{server.server_port}/v1", "price": "1"}
        (folder / "endpoint.json").write_text(json.dumps(where))
        with daemon:
            body = json.dumps({"model": "far", "prompt": "a", "stream": True})
            headers = {"Authorization": f"Bearer {daemon.token}"}
            connect(daemon).request("POST", "/v1/completions", body, headers)
            response = daemon.connection.getresponse()
            for _ in range(200):
                assert b"aaaa" in response.readline() + response.readline()
            has_all.set()
            assert response.read() == b"data: [DONE]\n\n"


def test_an_idle_tls_connection_ends_with_the_alert_that_says_so():
    with secure_daemon() as daemon:
        connect(daemon)
        daemon.call("GET", "/v1/stats")
        daemon.connection.sock.unwrap().close()
    daemon = secure_daemon()
    daemon.settings["http.idle_timeout"] = "100ms"
    with daemon:
        stream = connect(daemon).sock
        stream.suppress_ragged_eofs = False
        daemon.call("GET", "/v1/stats")
        assert stream.recv(1) == b""


def say_and_end(daemon, version, text):
    """Sends the text and a close_notify in one write. Gives the socket, and a way to decrypt."""
    context = ssl.create_default_context(cafile=daemon.cert)
    context.minimum_version = context.maximum_version = version
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    session = context.wrap_bio(incoming, outgoing, server_hostname="127.0.0.1")
    stream = socket.create_connection(tuple(daemon.address.split(":")), timeout=60)
    while True:
        try:
            session.do_handshake()
            break
        except ssl.SSLWantReadError:
            stream.sendall(outgoing.read())
            incoming.write(stream.recv(1 << 16))
    session.write(text.encode())
    with contextlib.suppress(ssl.SSLWantReadError):
        session.unwrap()
    stream.sendall(outgoing.read())

    def read_all():
        incoming.write(stream.makefile("rb").read())
        pieces = []
        with contextlib.suppress(ssl.SSLZeroReturnError):  # any other end lacks the alert
            while piece := session.read(1 << 20):
                pieces.append(piece)
        return b"".join(pieces)

    return stream, read_all


def test_a_tls_client_that_ends_its_side_with_its_request_is_answered():
    content = random.Random(2).randbytes(12 << 20)
    with secure_daemon() as daemon:
        connect(daemon)
        head = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {daemon.token}\r\n\r\n"
        fetch = f"GET /v1/blobs/{daemon.put(content)} {head}"
        for version in ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3:
            for text, ending in (
                (f"GET /v2/health/live {head}", b'{"live":true}'),
                (f"GET /v1/jobs {head}{fetch}", content),
                ("GET /v2 HT", b"in the middle of the request's headers\"}"),
            ):
                stream, read_all = say_and_end(daemon, version, text)
                with stream:
                    assert read_all().endswith(ending), text
            say_and_end(daemon, version, fetch)[0].close()
        until(lambda: daemon.call("GET", "/v1/stats")["http"]["connections"] == 1, seconds=8)


def test_old_tls_plain_http_and_half_a_handshake_are_turned_away():
    daemon = secure_daemon()
    daemon.settings["http.header_timeout"] = "1s"
    with daemon:
        host, port = daemon.address.split(":")
        with socket.create_connection((host, port), timeout=60) as stalled:
            stalled.sendall(b"\x16\x03")
            daemon.refuses(400, "use https://", "GET", "/v1/stats")
            try:
                connect(daemon, ssl.TLSVersion.TLSv1_1)
                raise AssertionError("TLS 1.1 was accepted")
            except ssl.SSLError as refusal:
                assert "ALERT_PROTOCOL_VERSION" in str(refusal), refusal
            assert stalled.recv(1) == b""
        connect(daemon)
        until(lambda: daemon.call("GET", "/v1/stats")["http"]["connections"] == 1)


def test_a_bad_certificate_or_key_stops_the_start_with_the_reason():
    daemon = secure_daemon()
    with daemon.scratch:
        _, other_key = certify(daemon.folder, "other")
        locked = daemon.folder / "locked.key"
        openssl("pkey", "-in", daemon.key, "-aes128", "-passout", "pass:word", "-out", locked)
        for cert, key, words in [
            (daemon.cert, "", "needs both"),
            (daemon.folder / "absent", daemon.key, "absent: No such file"),
            (daemon.key, daemon.key, "cannot read a PEM certificate"),
            (daemon.cert, daemon.cert, "cannot read a PEM key"),
            (daemon.cert, other_key, "is not the key of"),
            (daemon.cert, locked, "needs a password"),
        ]:
            daemon.settings = {"daemon.tls_cert_file": cert, "daemon.tls_key_file": key}
            ended = subprocess.run(
                daemon.command(), capture_output=True, text=True, timeout=60, check=False
            )
            assert ended.returncode == 2 and words in ended.stderr, (words, ended)


def test_sighup_takes_a_new_certificate_and_keeps_the_old_if_that_is_bad():
    with secure_daemon() as daemon:
        old = connect(daemon)
        certify(daemon.folder)
        daemon.reload()
        daemon.call("GET", "/v1/stats")
        assert connect(daemon).sock.getpeercert(True) != old.sock.getpeercert(True)
        daemon.key.write_text("half written")
        assert "daemon.tls_key_file" in failed_reload(daemon)
        connect(daemon)
        daemon.call("GET", "/v1/stats")


def test_sighup_takes_new_limits_hosts_and_log_level_or_nothing():
    daemon = Daemon()
    config = daemon.folder / "motleyd.conf"
    config.write_text("")
    daemon.flags = ("--config", config)
    named, padded = {"Host": "pool.test"}, {"Padding": "x" * 2000}
    with daemon:
        daemon.refuses(403, "daemon.hosts", "GET", "/v1/stats", headers=named)
        daemon.call("GET", "/v1/stats", headers=padded)
        config.write_text(
            'daemon = { hosts = ["pool.test"]; log_level = "debug"; name = "other"; };\n'
            'http = { max_headers = "1KiB"; };\n'
        )
        daemon.reload()
        late = daemon.logged("a changed setting takes effect only after a restart")
        assert [event["key"] for event in late] == ["daemon.name"]
        for text, words in [
            ("http = { max_headers = 5; };", "motleyd.conf:1"),
            ('daemon = { hosts = ["https://pool.test/"]; };', "daemon.hosts"),
        ]:
            config.write_text(text + "\n")
            assert words in failed_reload(daemon)
        daemon.call("GET", "/v1/stats", headers=named)
        daemon.refuses(431, "1024 bytes", "GET", "/v1/stats", headers=padded)
        until(lambda: len(daemon.logged("request")) == 2)


@contextlib.contextmanager
def half_an_upload(daemon):
    with socket.create_connection(tuple(daemon.address.split(":")), timeout=60) as client:
        client.sendall(
            f"POST /v1/blobs HTTP/1.1\r\nHost: localhost\r\n"
            f"Authorization: Bearer {daemon.token}\r\n"
            "Expect: 100-continue\r\nContent-Length: 4\r\n\r\nab".encode()
        )
        assert client.recv(100).startswith(b"HTTP/1.1 100")
        daemon.process.send_signal(signal.SIGTERM)
        until(lambda: daemon.logged("draining"))
        yield client


def test_sigterm_lets_an_upload_finish_and_keeps_it():
    with Daemon() as daemon:
        with half_an_upload(daemon) as client:
            assert daemon.call("GET", "/v1/stats")["draining"]
            client.sendall(b"cd")
            answer = http.client.HTTPResponse(client)
            answer.begin()
            assert answer.status == 200 and answer.will_close
            cid = json.load(answer)["cid"]
        assert daemon.process.wait(60) == 0
        assert daemon.start().request("GET", f"/v1/blobs/{cid}").body == b"abcd"


def test_a_drain_ends_at_its_timeout_or_a_second_signal():
    for timeout, signals_again in ("100ms", False), ("1h", True):
        settings = {"daemon.drain_timeout": timeout, "http.stall_timeout": "1h"}
        with Daemon(settings=settings) as daemon, half_an_upload(daemon):
            if signals_again:
                daemon.process.send_signal(signal.SIGINT)
            assert daemon.process.wait(60) == 0, daemon.log_file.read_text()


def test_a_head_agrees_with_its_get_and_a_refusal_has_a_whole_challenge():
    with Daemon() as daemon:
        for accepted, coding in ("gzip", "gzip"), ("identity, gzip;q=0.5", None):
            head, get = (
                daemon.request(method, "/openapi.json", headers={"Accept-Encoding": accepted})
                for method in ("HEAD", "GET")
            )
            assert head.getheader("Content-Length") in (None, str(len(get.body)))
            for answer in head, get:
                assert answer.getheader("Content-Encoding") == coding
                assert answer.getheader("Vary") == "Accept-Encoding"
        for token, more in (None, ""), ("wrong", ', error="invalid_token"'):
            answer = daemon.request("GET", "/v1/jobs", token=token)
            assert answer.getheader("WWW-Authenticate") == 'Bearer realm="motley"' + more


def test_systemd_hears_when_it_is_ready_and_when_it_stops():
    with tempfile.TemporaryDirectory() as folder:
        for name in f"{folder}/notify", f"@{folder}":
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
                manager.bind(re.sub("^@", "\0", name))
                manager.settimeout(60)
                with Daemon(prefix=("env", f"NOTIFY_SOCKET={name}")):
                    assert manager.recv(100) == b"READY=1"
                assert manager.recv(100) == b"STOPPING=1"


def unit_text():
    text = (MOTLEYD.parent / "motleyd.service").read_text()
    return re.sub(r"(?m)^ExecStart=/\S+/motleyd ", f"ExecStart={MOTLEYD} ", text)


def test_systemd_finds_no_fault_in_the_unit():
    if not shutil.which("systemd-analyze"):
        raise tap.Skip("no systemd-analyze")
    with tempfile.TemporaryDirectory() as folder:
        unit = Path(folder) / "motleyd.service"
        unit.write_text(unit_text())
        checked = subprocess.run(
            ["systemd-analyze", "verify", unit], capture_output=True, text=True, check=False
        )
    assert checked.returncode == 0 and "motleyd" not in checked.stderr, checked


def test_the_units_command_starts_a_daemon_with_no_home():
    daemon = Daemon()
    line = re.search(r"(?m)^ExecStart=(.*)", unit_text())[1]
    line = line.replace("%S", str(daemon.folder)).replace("$MOTLEYD_FLAGS", "--listen 127.0.0.1:0")
    daemon.command = lambda: ["env", "-u", "HOME", *line.split()]
    daemon.data = daemon.folder / "motley"
    with daemon:
        assert os.stat(daemon.token_file).st_mode & 0o777 == 0o600
        assert daemon.call("GET", "/v1/jobs")["jobs"] == []


tap.run_module(globals())
