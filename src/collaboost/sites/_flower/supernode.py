"""A holder's end: Flower's SuperNode, with this process in the place of its SuperExec.

With `--isolation process` a SuperNode runs no app, and leaves each message for a SuperExec, which
would install and run the coordinator's bundle. We take the message, and drop the bundle.
"""

import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import getproxies

import httpx
from flwr.app import Message as FlowerMessage
from flwr.common.constant import SubStatus
from flwr.proto.runtime_pb2 import AcquireTaskRequest
from flwr.supercore.constant import TaskType
from flwr.supercore.heartbeat import HeartbeatSender, make_task_heartbeat_fn_http
from flwr.supercore.interceptors import RuntimeTokenHttpInterceptor, SuperExecAuthHttpInterceptor
from flwr.supercore.protobuf.client import ProtobufClientInterceptor
from flwr.supercore.runtime import RuntimeHttpClient
from flwr.supernode.runtime.run_clientapp import pull_task_input, push_message, push_task_output

from collaboost.sites._flower.content import FINISHED, as_content, message_in
from collaboost.sites._flower.credentials import Invitation
from collaboost.sites._messages import Message

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.1

# The command `flower-supernode`, but ending when we do.
SUPERNODE = """
import os
from flwr.supercore.app_utils import start_parent_process_monitor
from flwr.supercore.logger import update_console_handler
from flwr.supernode.cli import flower_supernode
update_console_handler(colored=False)
start_parent_process_monitor(os.getppid())
flower_supernode()
"""


def serve(
    answer: Callable[[Message], Message],
    invitation: Invitation,
    key: Path,
    note: Callable[[str], None],
) -> None:
    """Answer the coordinator until it has its model, even if it stops and starts again."""
    # What passes between this process and its SuperNode must not go through a proxy.
    os.environ["no_proxy"] = f"{getproxies().get('no', '')},{LOOPBACK}"
    while True:
        note(f"Waiting for the coordinator at {invitation.address}.")
        with _running(invitation, key) as node:
            was_asked = False
            for token in node.task_tokens():
                was_asked = True
                # If the SuperNode has ended meanwhile, the coordinator will ask again.
                with suppress(httpx.HTTPError):
                    if node.carry_out(token, answer) == FINISHED:
                        return
            if not was_asked:
                raise ConnectionError(
                    f"Could not join the coordinator at {invitation.address}. Check that it has "
                    "this site's public key, that the invitation is its latest, and that both "
                    "clocks are right. A key that was in use a minute ago may still count as "
                    f"connected. Flower said:\n{node.errors()}"
                )


class _SuperNode:
    def __init__(self, process: subprocess.Popen[bytes], port: int, secret: bytes, output: Path):
        self.process, self.port, self.secret, self.output = process, port, secret, output

    def _client(self, credential: ProtobufClientInterceptor) -> RuntimeHttpClient:
        return RuntimeHttpClient.from_server_address(
            f"{LOOPBACK}:{self.port}",
            insecure=True,
            root_certificates=None,
            interceptors=[credential],
        )

    def task_tokens(self) -> Iterator[str]:
        """One for each message, until the SuperNode ends."""
        signing = SuperExecAuthHttpInterceptor(
            master_secret=self.secret, protected_methods={"/flwr.proto.Runtime/AcquireTask"}
        )
        request = AcquireTaskRequest(supported_task_types=[TaskType.CLIENT_APP])
        with self._client(signing) as client:
            while self.process.poll() is None:
                token = ""
                with suppress(httpx.TransportError):  # It is starting or ending.
                    token = client.AcquireTask(request).token
                time.sleep(POLL_SECONDS)  # A task is offered a moment before its message is in.
                if token:
                    yield token

    def carry_out(self, token: str, answer: Callable[[Message], Message]) -> Message:
        """Gives the request, once its reply is with the SuperNode."""
        with self._client(RuntimeTokenHttpInterceptor(token)) as client:
            message, context, _run, _bundle = pull_task_input(client)
            if (request := message_in(message.content)) == FINISHED:
                return request
            heartbeat = HeartbeatSender(make_task_heartbeat_fn_http(client))
            heartbeat.start()
            try:
                reply = FlowerMessage(as_content(answer(request)), reply_to=message)
                push_message(client, reply, context)
            finally:
                heartbeat.stop()
            push_task_output(client, None, SubStatus.COMPLETED, "")
        return request

    def errors(self) -> str:
        lines = self.output.read_text(encoding="utf-8", errors="replace").splitlines()
        return "\n".join(f"  {line}" for line in lines if line and "INFO" not in line)


@contextmanager
def _running(invitation: Invitation, key: Path) -> Iterator[_SuperNode]:
    with socket.create_server((LOOPBACK, 0)) as unused:
        port = unused.getsockname()[1]
    with TemporaryDirectory() as folder:
        certificate, secret, output = (Path(folder, n) for n in ("certificate", "secret", "output"))
        certificate.write_text(invitation.certificate)
        secret.write_bytes(secrets.token_bytes(32))
        arguments = [
            f"--superlink={invitation.address}",
            f"--root-certificates={certificate}",
            f"--auth-supernode-private-key={key}",
            "--isolation=process",
            f"--superexec-auth-secret-file={secret}",
            f"--host={LOOPBACK}",
            f"--port={port}",
        ]
        with output.open("wb") as stream:
            process = subprocess.Popen(
                [sys.executable, "-P", "-c", SUPERNODE, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=stream,
                stderr=stream,
                env=os.environ | {"FLWR_HOME": folder},
                start_new_session=True,  # Ctrl-C reaches only us, and we end it.
            )
        try:
            yield _SuperNode(process, port, secret.read_bytes(), output)
        finally:
            process.terminate()
            process.wait()
