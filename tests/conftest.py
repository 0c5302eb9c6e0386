import os
import re
import secrets
import shutil
import socket
import sys
from contextlib import ExitStack
from pathlib import Path

import hdf5plugin  # noqa: F401 - before netCDF4 points h5py at plugins for another libhdf5
import numpy as np
import pytest
from servers.base import Proxy
from servers.buckets import GcsBucket, S3Bucket
from servers.files import Authority
from servers.gcs import Gcs
from servers.programs import s3_server
from servers.tokens import GoogleTokens
from support import PACKAGE, ROOT, launch, pantile, sample

sys.path.insert(0, str(PACKAGE))
collect_ignore_glob = [] if PACKAGE.exists() else ["test_python*.py"]  # a sanitizer's build has no Python package

CORPUS = Path(os.environ["PANTILE_CORPUS"]).resolve() if os.environ.get("PANTILE_CORPUS") else None

USERS_VARIABLES = re.compile(
    r"(AWS|GOOGLE|GS|GCE|CLOUDSDK|MINIO)_.*|STORAGE_EMULATOR_HOST|PANTILE_(?!REQUIRE_MINIO).*|(?i:.*_proxy)"
)
ENDPOINTS = [
    "AWS_ENDPOINT_URL",
    "AWS_EC2_METADATA_SERVICE_ENDPOINT",
    "STORAGE_EMULATOR_HOST",
    "PANTILE_INSTANCE_ENDPOINT",
]


@pytest.fixture(scope="session", autouse=True)
def nowhere(tmp_path_factory):
    """A loopback URL that refuses connections. It is every client's default, in place of a cloud or metadata server."""
    with socket.socket() as closed, pytest.MonkeyPatch.context() as patch:
        closed.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{closed.getsockname()[1]}"
        for name in list(filter(USERS_VARIABLES.fullmatch, os.environ)):
            patch.delenv(name)
        for name in ENDPOINTS:
            patch.setenv(name, f"http://{address}")
        for name in ["GCE_METADATA_HOST", "GCE_METADATA_IP"]:
            patch.setenv(name, address)
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        patch.setenv("PANTILE_HEDGE", "off")  # or counts of requests would depend on the machine's load
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.setenv("PYTHONPATH", str(PACKAGE), prepend=os.pathsep)
        yield f"http://{address}"


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path_factory.mktemp("home")))


@pytest.fixture
def corpus():
    if not CORPUS:
        pytest.skip("PANTILE_CORPUS names no folder of public files")
    return CORPUS


@pytest.fixture
def serve():
    """Starts a server for the length of the test."""
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="session")
def s3_service(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as service:
        yield service


@pytest.fixture
def s3(s3_service, serve, monkeypatch):
    proxy = serve(Proxy(s3_service.url))
    monkeypatch.setenv("AWS_ENDPOINT_URL", proxy.url)
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", s3_service.key_id)
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3_service.secret)
    return S3Bucket(f"bucket-{secrets.token_hex(4)}", proxy, s3_service.client)


@pytest.fixture
def google_tokens(serve):
    return serve(GoogleTokens())


@pytest.fixture
def gs(google_tokens, serve, monkeypatch):
    mock = serve(Gcs("bucket", google_tokens))
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", mock.url)
    monkeypatch.setenv("GS_ACCESS_KEY_ID", mock.key_id)
    monkeypatch.setenv("GS_SECRET_ACCESS_KEY", mock.secret)
    return GcsBucket(mock)


@pytest.fixture(params=["s3", "gs"])
def bucket(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def repository():
    """The URL of a repository of the working tree's sources."""
    for folder in ["lib", "drivers", "mpi", "jobs", "tests"]:
        shutil.copytree(ROOT / folder, f"origin/{folder}", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ["CMakeLists.txt", "pyproject.toml", "README.md"]:
        shutil.copy(ROOT / name, "origin")
    for step in ["init --initial-branch main", "add .", "-c user.name=Test -c user.email=test@localhost commit -m All"]:
        launch("git", "-C", "origin", *step.split())
    return Path("origin").resolve().as_uri()


@pytest.fixture
def small():
    """The cells of small.npy, and of small.zarr, which has four shards of four tiles."""
    cells = sample("f4", 64, 64)
    np.save("small.npy", cells)
    pantile("copy", "small.npy", "small.zarr", "--tile", "16,16", "--shard", "32,32", "--fill", "nan", "--sync", "off")
    return cells


@pytest.fixture
def large():
    """The cells of large.npy: 24 MiB that do not compress."""
    cells = sample("u4", 24, 512, 512)
    np.save("large.npy", cells)
    return cells
