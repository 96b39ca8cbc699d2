"""The coordinator's record of replies, from which a fit that stopped goes on."""

import hashlib
import json
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TypeAlias

from collaboost._files import replacing
from collaboost.sites._messages import Message

# As `Send`, but it gives each site's name and reply as soon as that has come.
Ask: TypeAlias = Callable[[dict[str, Message]], Iterable[tuple[str, Message]]]


class Journal:
    """A site's reply follows from its rows, its limits and the request. So a reply is kept under
    a digest of the site's fingerprint and the request, and can never stand in for another."""

    def __init__(self, folder: Path, ask: Ask, fingerprints: Mapping[str, str]) -> None:
        self.folder, self.ask, self.fingerprints = folder, ask, fingerprints
        folder.mkdir(exist_ok=True)

    def send(self, requests: dict[str, Message]) -> dict[str, Message]:
        addressed: dict[str, Message] = {
            name: {"fingerprint": self.fingerprints[name], "request": request}
            for name, request in requests.items()
        }
        files = {name: self._file_of(message) for name, message in addressed.items()}
        replies = {name: json.loads(f.read_bytes()) for name, f in files.items() if f.exists()}
        for name, reply in self.ask({n: m for n, m in addressed.items() if n not in replies}):
            replies[name] = reply
            if reply.get("kind") != "refusal":  # The holder may mend its cause.
                with replacing(files[name]) as stream:
                    stream.write(json.dumps(reply).encode())
        return {name: replies[name] for name in requests}

    def _file_of(self, message: Message) -> Path:
        return self.folder / f"{hashlib.sha256(json.dumps(message).encode()).hexdigest()}.json"
