"""Real servers, started on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_for(condition, seconds=300, pause=0.2):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := condition():
                return found
        time.sleep(pause)
    raise TimeoutError(condition)


def kill(process):
    """With all that it started, and no chance to tidy up."""
    import psutil

    with suppress(psutil.NoSuchProcess):
        for each in [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                each.send_signal(signal.SIGKILL)
    process.wait()


@contextmanager
def serving(command, log, **options):
    with Path(log).open("ab") as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=output, **options)
    try:
        yield process
    finally:
        kill(process)


def command(*arguments):
    return [sys.executable, "-m", "medsent_spark", *map(str, arguments)]


@pytest.fixture(scope="session")
def postgres():
    """The URL of a new database."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"))
    user = {"user": "postgres"} if os.geteuid() == 0 else {}  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, "postgres")
        data, port = Path(folder, "data"), free_port()
        subprocess.run(
            [programs / "initdb", "-D", data, "-U", "medsent", "-E", "UTF8", "--no-sync"],
            check=True,
            capture_output=True,
            cwd=folder,
            **user,
        )
        server = [programs / "postgres", "-D", data, "-p", port, "-h", "127.0.0.1", "-k", folder, "-F"]
        with serving(server, Path(folder, "log"), cwd=folder, **user):
            wait_for(lambda: "ready to accept" in Path(folder, "log").read_text())
            yield f"postgresql://medsent:planted-password@127.0.0.1:{port}/postgres"


@pytest.fixture(scope="session")
def mariadb():
    """The URL of a new database."""
    with tempfile.TemporaryDirectory() as folder:
        port, as_root = free_port(), ["--user=root"] if os.geteuid() == 0 else []
        common = ["--no-defaults", f"--datadir={folder}/data", *as_root]
        subprocess.run(["mariadb-install-db", *common, "--skip-test-db"], check=True, capture_output=True)
        Path(folder, "init.sql").write_text(
            "create database medsent character set utf8mb4;\n"
            "create user medsent@'127.0.0.1' identified by 'planted-password';\n"
            "grant all on medsent.* to medsent@'127.0.0.1';\n"
        )
        listening = ["--bind-address=127.0.0.1", f"--port={port}", f"--socket={folder}/socket", "--skip-name-resolve"]
        with serving(
            ["/usr/sbin/mariadbd", *common, *listening, f"--init-file={folder}/init.sql"], Path(folder, "log")
        ):
            wait_for(lambda: "ready for connections" in Path(folder, "log").read_text())
            yield f"mysql://medsent:planted-password@127.0.0.1:{port}/medsent"


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    """SeaweedFS with a bucket called medsent, and the variables that point clients at it."""
    import s3fs

    folder, port = tmp_path_factory.mktemp("s3"), free_port()
    keys = {"accessKey": "tests", "secretKey": "planted-secret"}
    (folder / "s3.json").write_text(
        json.dumps({"identities": [{"name": "tests", "credentials": [keys], "actions": ["Admin"]}]})
    )
    ports = [f"-{part}.port{kind}={free_port()}" for part in ("master", "volume", "filer") for kind in ("", ".grpc")]
    options = [
        "-ip=127.0.0.1",
        "-master.telemetry=false",
        "-master.volumeSizeLimitMB=256",
        "-volume.max=40",
        f"-dir={folder}",
        *ports,
    ]
    options += [
        "-s3",
        f"-s3.port={port}",
        f"-s3.port.grpc={free_port()}",
        "-s3.port.iceberg=0",
        f"-s3.config={folder}/s3.json",
    ]
    variables = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
    }
    variables |= {"AWS_REGION": "us-east-1", "AWS_ALLOW_HTTP": "true", "AWS_EC2_METADATA_DISABLED": "true"}
    weed = shutil.which("weed") or ROOT / "build" / "s3" / "bin" / "weed"
    with serving([weed, "server", *options], folder / "log"), pytest.MonkeyPatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        wait_for(lambda: socket.create_connection(("127.0.0.1", port)).close() or True)
        wait_for(lambda: s3fs.S3FileSystem().mkdir("medsent") or True)
        yield variables
