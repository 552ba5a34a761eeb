"""The kind `container`."""

import http.server
import io
import json
import tarfile
import threading
from pathlib import Path

import harness as h

from .common import client, failure, image, log, outputs, sandboxing


def contain(daemon, archive=None, job=None, **parameters):
    inputs = {"image": daemon.put(archive or image())} if "image" not in parameters else {}
    return daemon.submit(kind="container", inputs=inputs, parameters=parameters, **job or {})


def printed(daemon, job):
    daemon.wait(job)
    return log(daemon, job)


def test_the_example_sorts_a_file_and_each_job_has_a_fresh_image():
    Path("box.tar").write_bytes(image())
    Path("book.txt").write_text("b\nc\na\n")
    with sandboxing(kind="container") as daemon:
        command = "command=sort /job/inputs/book.txt >sorted.txt; rm /bin/ls; touch /new"
        client(
            daemon,
            "job",
            "submit",
            "--kind",
            "container",
            "--input",
            "image=box.tar",
            "--input",
            "book.txt",
            "--parameter",
            command,
            "--output-dir",
            "out",
        )
        assert Path("out/sorted.txt").read_text() == "a\nb\nc\n"
        assert printed(daemon, contain(daemon, command=["ls", "/"])) == [
            "bin",
            "dev",
            "job",
            "proc",
            "sys",
            "tmp",
        ]
        assert len(list(daemon.data.glob("kinds/images.d/*"))) == 1


def test_its_configuration_counts_unless_the_job_says_otherwise():
    tarfile.open(fileobj=io.BytesIO(image())).extractall("layout")  # noqa: S202
    settings = (
        "--config.entrypoint=echo",
        "--config.cmd=its own",
        "--config.env=A=1",
        "--config.env=B=2",
        "--config.workingdir=/bin",
    )
    h.call("umoci", "config", "--image", "layout:box", *settings)
    h.call(
        "skopeo",
        "--insecure-policy",
        "copy",
        "oci:layout:box",
        "docker-archive:docker.tar:box:latest",
    )
    archive = Path("docker.tar").read_bytes()
    with sandboxing(kind="container", settings={"plugins.sandbox.max_images": 1}) as daemon:
        assert printed(daemon, contain(daemon, archive)) == ["its own"]
        assert printed(daemon, contain(daemon, archive, command=["other"])) == ["other"]
        assert printed(daemon, contain(daemon, archive, entrypoint=["pwd"])) == ["/bin"]
        assert printed(
            daemon, contain(daemon, archive, command="echo $A $B", environment={"B": "3"})
        ) == ["1 3"]
        daemon.wait(contain(daemon))
        assert len(list(daemon.data.glob("kinds/images.d/*"))) == 1


def test_its_layers_may_be_in_zstd():
    Path("box.tar").write_bytes(image())
    copy = ("skopeo", "--insecure-policy", "copy", "--dest-compress-format", "zstd")
    h.call(*copy, "oci-archive:box.tar", "oci-archive:zstd.tar")
    archive = Path("zstd.tar").read_bytes()
    assert b"layer.v1.tar+zstd" in archive
    with sandboxing(kind="container") as daemon:
        assert printed(daemon, contain(daemon, archive, command="echo hi")) == ["hi"]


def test_its_limits_hold():
    with sandboxing(kind="container") as daemon:
        small = {"requirements": {"memory": "32MiB"}}
        failure(daemon, contain(daemon, job=small, command="tail /dev/zero"), "limit on memory")
        failure(
            daemon,
            contain(daemon, command="while :; do sleep 9 & done", processes=10),
            "limit on processes",
        )
        failure(daemon, contain(daemon, command="sleep 100", timeout=0.2), "timeout")
        failure(
            daemon,
            contain(daemon, command="cat /dev/zero >/in-the-image", disk="4MiB"),
            "limit on disk",
        )
        failure(daemon, contain(daemon, command=f"cat {daemon.token_file}"), "No such file")


def test_a_bad_image_or_command_is_explained():
    with sandboxing(kind="container") as daemon:
        failure(
            daemon,
            contain(daemon, b"not an archive" * 100),
            "unpacking of its image",
            "not a tar archive",
        )
        failure(daemon, contain(daemon, image()[:300000]), "unpacking of its image")
        failure(daemon, contain(daemon, command=["nonesuch"]), "status 127", "nonesuch")
        daemon.refuses(400, 'needs one "image"', "POST", "/v1/jobs", {"kind": "container"})
        assert outputs(daemon, daemon.wait(contain(daemon, command="true"))) == {}


def test_an_image_is_fetched_once_and_only_from_an_allowed_registry():
    with tarfile.open(fileobj=io.BytesIO(image())) as archive:
        files = {
            Path(each.name).name: archive.extractfile(each).read()
            for each in archive
            if each.isfile()
        }
    digest = json.loads(files["index.json"])["manifests"][0]["digest"]
    files["latest"] = files[digest.split(":")[1]]
    asked = []

    class Registry(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            body = files.get(self.path.replace(":", "/").split("/")[-1] or "oci-layout", b"")
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", "application/vnd.oci.image.manifest.v1+json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Registry) as server:
        server.handle_error = lambda *_: None  # the client tries TLS first
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        allowed = f"http://127.0.0.1:{server.server_port}/team"
        with sandboxing(
            kind="container", settings={"plugins.sandbox.registries": allowed}
        ) as daemon:
            for _ in range(2):
                assert printed(
                    daemon, contain(daemon, image=f"{allowed}/box", command="echo hi")
                ) == ["hi"]
            assert asked.count("/v2/team/box/manifests/latest") == 1
            for pinned in (f"{allowed}/box@{digest}", f"{allowed}/box:moved@{digest}"):
                assert printed(daemon, contain(daemon, image=pinned, command="echo hi")) == ["hi"]
            for other in (f"{allowed}mate/box", f"{allowed}/../box"):
                job = {"kind": "container", "parameters": {"image": other}}
                daemon.refuses(400, "plugins.sandbox.registries", "POST", "/v1/jobs", job)
        server.shutdown()
