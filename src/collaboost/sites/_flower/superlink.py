"""The coordinator's end: Flower's SuperLink, in this process.

`flower-superlink` serves its Control API, which has no authentication and runs any app that it is
given, on the port that the sites call. So we open only the Fleet API, and use the state directly.
"""

import asyncio
import socket
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Thread

import uvicorn
from flwr.app import Message as FlowerMessage
from flwr.cli.build import build_fab_from_files
from flwr.common.constant import (
    HEARTBEAT_DEFAULT_INTERVAL,
    NOOP_ACCOUNT_NAME,
    NOOP_FLWR_AID,
    SUPERLINK_NODE_ID,
)
from flwr.proto.fleet_pb2 import PullMessagesRequest
from flwr.server.superlink.linkstate import LinkState
from flwr.supercore.constant import NOOP_FEDERATION_ID, TaskType
from flwr.supercore.fab import Fab
from flwr.supercore.heartbeat import HeartbeatSender
from flwr.supercore.inflatable.inflatable_object import (
    get_all_nested_objects,
    get_object_tree,
    iterate_object_tree,
)
from flwr.supercore.inflatable.inflatable_utils import inflate_object_from_contents
from flwr.supercore.task_identity import TaskIdentity
from flwr.superlink.main import create_app
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import Response

from collaboost._messages import quoted
from collaboost.sites._flower.content import FINISHED, as_content, message_in
from collaboost.sites._flower.credentials import CERTIFICATE, CERTIFICATE_KEY, host_and_port
from collaboost.sites._messages import Message

POLL_SECONDS = 0.05
HOLD_SECONDS = 20  # A SuperNode gives up on a call after 30.
FAREWELL_SECONDS = 10

# Every run must have an app. This one has no code.
EMPTY_APP = b"""
[project]
name = "collaboost"
version = "1.0.0"

[tool.flwr.app]
publisher = "collaboost"
components = { serverapp = "none:none", clientapp = "none:none" }
"""


class SuperLink:
    """Asks the sites that hold the given public keys, by name."""

    def __init__(
        self, state: LinkState, keys: Mapping[str, bytes], wait: float, note: Callable[[str], None]
    ) -> None:
        self.state, self.wait, self.note = state, wait, note
        self.names = {
            state.create_node(
                NOOP_FLWR_AID, NOOP_ACCOUNT_NAME, key, HEARTBEAT_DEFAULT_INTERVAL
            ): name
            for name, key in keys.items()
        }
        self.run_id, self.task_id = _start_run(state)
        self.is_closing = False
        self._unanswered: dict[str, Message] = {}
        self._posted_ids: dict[int, str] = {}  # by node
        self._replies = SimpleQueue[tuple[str, FlowerMessage]]()

    def ask(self, requests: dict[str, Message]) -> Iterator[tuple[str, Message]]:
        """Each site's reply as it comes. It waits for a site that is away, and then raises."""
        due, absent, deadline = set(requests), set[str](), time.monotonic() + self.wait
        self._unanswered = dict(requests)
        while due:
            try:
                name, reply = self._replies.get(timeout=1)
            except Empty:
                if time.monotonic() > deadline:
                    raise TimeoutError(
                        f"No reply came from {_sites(due)} in {self.wait:g} s, so there is no "
                        "model. Run this again to go on from the replies so far."
                    ) from None
                if (now_absent := due - self._connected()) - absent:
                    self.note(f"Waiting for {_sites(now_absent)} to connect.")
                absent = now_absent
                continue
            due.remove(name)
            try:
                yield name, message_in(reply.content)
            except ValueError as error:
                raise ValueError(f"The reply of site {quoted(name)} is faulty: {error}") from None

    def dismiss(self) -> None:
        """Tell the sites that no more will be asked."""
        self._unanswered = dict.fromkeys(self.names.values(), FINISHED)
        deadline = time.monotonic() + FAREWELL_SECONDS
        while self._connected() and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)

    def _connected(self) -> set[str]:
        return {self.names[node] for node in self.state.get_nodes(self.run_id)}

    async def before_pull(self, request: Request, call_next: RequestResponseEndpoint) -> Response:
        """A SuperNode pulls only when it has nothing in hand. So its reply is whole by now, or
        the request was lost and is posted again. Since it sleeps for 3 s after an empty pull,
        the call is held until there is a request."""
        call = getattr(request.state, "protobuf_request", None)
        if isinstance(call, PullMessagesRequest):
            node, name = call.node.node_id, self.names[call.node.node_id]
            if reply := self._take_reply(node):
                del self._unanswered[name]
                self._replies.put((name, reply))
            deadline = time.monotonic() + HOLD_SECONDS
            while not (name in self._unanswered or self.is_closing or time.monotonic() > deadline):
                await asyncio.sleep(POLL_SECONDS)
            if name in self._unanswered:
                self._post(node, self._unanswered[name])
        return await call_next(request)

    def _post(self, node: int, request: Message) -> None:
        self._withdraw(node)
        message = FlowerMessage(as_content(request), node, "query")
        self._posted_ids[node] = message.metadata.__dict__["_message_id"] = message.object_id
        self.state.object_store.preregister(self.run_id, get_object_tree(message))
        for object_id, part in get_all_nested_objects(message).items():
            self.state.object_store.put(object_id, part.deflate())
        self.state.store_message_ins(message)

    def _withdraw(self, node: int) -> None:
        if posted_id := self._posted_ids.pop(node, None):
            self.state.delete_messages({posted_id})

    def _take_reply(self, node: int) -> FlowerMessage | None:
        if node not in self._posted_ids:
            return None
        replies = self.state.get_message_res({self._posted_ids[node]}, self.run_id)
        self._withdraw(node)
        if not replies or replies[0].has_error():
            return None
        store, reply_id = self.state.object_store, replies[0].metadata.message_id
        parts = iterate_object_tree(store.get_object_tree(reply_id))
        contents = {part.object_id: store.get(part.object_id) or b"" for part in parts}
        store.delete(reply_id)
        reply = inflate_object_from_contents(reply_id, contents) if all(contents.values()) else None
        return reply if isinstance(reply, FlowerMessage) else None


def _sites(names: set[str]) -> str:
    return f"site{'s' * (len(names) > 1)} {', '.join(map(quoted, sorted(names)))}"


def _start_run(state: LinkState) -> tuple[int, int]:
    """The run's id, and that of its task, which this process carries out."""
    bundle, _ = build_fab_from_files({"pyproject.toml": EMPTY_APP})
    run_id = state.create_run(
        fab_id="collaboost/collaboost",
        fab_version="1.0.0",
        fab_hash=state.store_fab(Fab("", bundle, {})),
        override_config={},
        federation_id=NOOP_FEDERATION_ID,
        federation_config=None,
        flwr_aid=NOOP_FLWR_AID,
        primary_task_type=TaskType.SERVER_APP,
    )
    (task,) = state.get_tasks(run_ids=[run_id])
    state.claim_task(task.task_id)
    state.activate_task(task.task_id)
    TaskIdentity.run_id, TaskIdentity.task_id = run_id, task.task_id
    TaskIdentity.node_id = SUPERLINK_NODE_ID
    return run_id, task.task_id


async def _fleet_only(request: Request, call_next: RequestResponseEndpoint) -> Response:
    is_fleet = request.scope["path"].startswith("/v1/fleet/")
    return await call_next(request) if is_fleet else Response(status_code=404)


@contextmanager
def listening(
    study: Path, address: str, keys: Mapping[str, bytes], wait: float, note: Callable[[str], None]
) -> Iterator[SuperLink]:
    app = create_app()
    app.state.enable_supernode_auth = True
    link = SuperLink(app.state.linkstate_factory.state(), keys, wait, note)
    # The first is outermost. The last runs once Flower has authenticated the node.
    app.user_middleware.insert(0, Middleware(BaseHTTPMiddleware, dispatch=_fleet_only))
    app.user_middleware.append(Middleware(BaseHTTPMiddleware, dispatch=link.before_pull))
    config = uvicorn.Config(
        app,
        ssl_certfile=study / CERTIFICATE,
        ssl_keyfile=study / CERTIFICATE_KEY,
        ws="none",
        lifespan="off",
        log_config=None,
        timeout_graceful_shutdown=2,
    )
    config.load()
    server = uvicorn.Server(config)
    heartbeat = HeartbeatSender(lambda: link.state.acknowledge_task_heartbeat(link.task_id))
    with _bound(address) as listener:
        thread = Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        heartbeat.start()
        try:
            yield link
        finally:
            link.is_closing = server.should_exit = True
            thread.join()
            heartbeat.stop()


def _bound(address: str) -> socket.socket:
    host, port = host_and_port(address)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise ValueError(
            f"Cannot listen at {address}: {error.strerror}. --listen takes another address."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # as Uvicorn's own would have
    return listener
