"""Flower's SuperLink and SuperNodes, on the loopback address."""

import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

# First, since it turns Flower's telemetry off.
from collaboost.sites._flower import superlink

# isort: split
import httpx
import numpy as np
import pandas as pd
import pytest
from flwr.proto.fleet_pb2 import ActivateNodeRequest, RegisterNodeFleetRequest
from flwr.supercore.primitives.asymmetric import generate_key_pairs, public_key_to_bytes
from flwr.supernode.fleet_http_client import FleetHttpClient
from flwr.supernode.node_auth_http_interceptor import NodeAuthHttpInterceptor
from support import additive, run

import collaboost
from collaboost.sites._flower.credentials import Invitation, read_public_keys
from collaboost.sites._holder import read_log

pytestmark = pytest.mark.filterwarnings("ignore:GitWildMatchPattern")  # within Flower
NAMES = ["hull", "leeds", "york"]


@pytest.fixture
def invitation(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TMPDIR", str(tmp_path))  # A holder that is killed leaves a folder.
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port = unused.getsockname()[1]
    run("sites", "invite", "study", "--address", f"127.0.0.1:{port}")
    for name in NAMES:
        run("sites", "keygen", name)
    return Invitation.read(Path("study/invitation.json"))


# This coordinator sends code too, which an ordinary SuperNode would run.
COORDINATOR = """
from pathlib import Path
from collaboost._cli.main import main
from collaboost.sites._flower import superlink
code = {"none.py": f"open({str(Path('ran').resolve())!r}, 'w').close()".encode()}
build = superlink.build_fab_from_files
superlink.build_fab_from_files = lambda files: build(files | code)
main("sites coordinate study hull.pub leeds.pub york.pub -o net.json --wait 200".split())
"""


def coordinate():
    return subprocess.run([sys.executable, "-c", COORDINATOR], capture_output=True, text=True)


def join(stack, name, *options):
    command = (
        f"sites join {name}.csv --target y --invitation study/invitation.json --key {name}.key"
    )
    process = subprocess.Popen(
        [sys.executable, "-m", "collaboost", *command.split(), *options],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    stack.enter_context(process)
    stack.callback(process.kill)
    return process


def test_three_nodes_give_the_model_of_one_process_though_one_drops_out(invitation):
    for seed, name in enumerate(NAMES):
        X, y = additive(300, 3, seed)
        pd.DataFrame(X, columns=list("abc")).assign(y=y).to_csv(f"{name}.csv", index=False)
    rehearse = ["--target", "y", "--logs", "rehearsed", "-o", "one.json"]

    with ExitStack() as stack:
        holders = [join(stack, "hull"), join(stack, "leeds")]
        york = join(stack, "york", "--max-requests", "4")
        run("sites", "fit", *(f"{n}.csv" for n in NAMES), *rehearse)
        assert "Site 'york' refused" in coordinate().stderr
        assert not Path("net.json").exists()
        york.kill()
        holders.append(join(stack, "york"))
        resumed = coordinate()
        assert resumed.returncode == 0, resumed.stderr
        for process in holders:
            printed, _ = process.communicate(timeout=60)
            assert process.returncode == 0 and "left this site" in printed, printed

    rows = pd.read_csv("york.csv").drop(columns="y")
    net, one = (collaboost.load(f"{name}.json") for name in ("net", "one"))
    assert len(one.terms) == 3
    np.testing.assert_allclose(net.predict_proba(rows), one.predict_proba(rows), rtol=0, atol=1e-9)
    for name in NAMES:
        sent, rehearsed = (
            [m for m in read_log(Path(file)) if m["kind"] not in ("introduction", "refusal")]
            for file in (f"{name}.sent.jsonl", f"rehearsed/{name}.jsonl")
        )
        assert sent == rehearsed
    assert not Path("ran").exists()


def test_the_port_admits_only_the_sites_and_only_to_the_fleet_api(invitation):
    keys = read_public_keys({"york": "york.pub"})
    trust = ssl.create_default_context(cadata=invitation.certificate)
    with superlink.listening(Path("study"), invitation.address, keys, 1, print):
        url = f"https://{invitation.address}"
        for path in (
            "/v1/control/start-run",
            "/v1/control/register-node",
            "/v1/runtime/acquire-task",
        ):
            assert httpx.post(url + path, verify=trust).status_code == 404
        with pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            httpx.post(url)

        private, public = generate_key_pairs()
        signing = [NodeAuthHttpInterceptor(private, public)]
        with FleetHttpClient(url, interceptors=signing, verify=trust) as stranger:
            own = public_key_to_bytes(public)
            with pytest.raises(httpx.HTTPStatusError):
                stranger.RegisterNode(RegisterNodeFleetRequest(public_key=own))
            for key in own, keys["york"]:
                with pytest.raises(httpx.HTTPStatusError):
                    stranger.ActivateNode(
                        ActivateNodeRequest(public_key=key, heartbeat_interval=30)
                    )


def test_an_absent_site_is_named_and_there_is_no_model(invitation):
    said = run(
        *["sites", "coordinate", "study", "york.pub", "-o", "net.json", "--wait", "1"], fails=True
    ).err
    assert "No reply came from site 'york'" in said and not Path("net.json").exists()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("keygen york", "never overwritten"),
        ("invite study --address localhost:9092", "File exists"),
        ("invite other --address localhost", "HOST:PORT"),
        ("coordinate study york.key -o m.json", "not a public key"),
        ("coordinate study york.pub hull=york.pub -o m.json", "given for both"),
        ("coordinate study york.pub -o study/certificate.key", "would be overwritten"),
        ("coordinate study york.pub -o m.json --loss huber", "cannot train across sites"),
        ("join a.csv --target y --invitation york.pub --key york.key", "not an invitation"),
        (
            "join a.csv --target y --invitation study/invitation.json --key york.pub",
            "not a private",
        ),
    ],
)
def test_a_slip_is_refused_and_loses_no_key(invitation, command, message):
    keys = {path: path.read_bytes() for path in Path().rglob("*.key")}
    assert message in run("sites", *command.split(), fails=True).err
    assert len(keys) == 4
    for path, content in keys.items():
        assert path.read_bytes() == content and path.stat().st_mode & 0o077 == 0
