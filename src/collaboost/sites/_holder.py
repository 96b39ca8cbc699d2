"""A site as its holder runs it: it introduces itself, and logs each reply on its disk."""

import json
import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import cast

from collaboost.sites._log import ABOUT
from collaboost.sites._messages import Message
from collaboost.sites._site import Site

ABOUT_INTRODUCTION = (
    "The columns' names, the classes that enough rows share, how the file was read (units, the "
    "order of dates, and usual codes for missing), the site's limits, and a keyed digest that "
    "changes with the file."
)
INTRODUCE: Message = {"kind": "introduce"}
CHANGED: Message = {
    "kind": "refusal",
    "about": ABOUT["refusal"],
    "reason": "Its file or its options have changed since this fit began.",
}


class Holder:
    """`introduction` has a "fingerprint", which changes with the site's rows and limits."""

    def __init__(
        self, site: Site, introduction: Message, log_file: Path, note: Callable[[str], None]
    ) -> None:
        self.site, self.introduction, self.log_file, self.note = site, introduction, log_file, note
        log_file.touch(mode=0o600)
        site.log = read_log(log_file)

    def answer(self, message: Message) -> Message:
        reply = self._reply_to(message)
        with self.log_file.open("ab") as stream:
            stream.write(log_lines([reply]))
            stream.flush()
            os.fsync(stream.fileno())
        self.note(
            f"Message {len(self.site.log)}: {reply['kind']}. {reply.get('reason', '')}".strip()
        )
        return reply

    def _reply_to(self, message: Message) -> Message:
        if message.get("fingerprint") != self.introduction["fingerprint"]:
            self.site.log.append(own := self.introduction if message == INTRODUCE else CHANGED)
            return own
        reply = self.site.answer(cast(Message, message.get("request")))
        if self.site.error:  # It may quote a row, so only the holder hears it.
            self.note(f"The rows do not suit a request: {self.site.error}")
        return reply


def log_lines(log: Iterable[Message]) -> bytes:
    return "".join(f"{json.dumps(message)}\n" for message in log).encode()


def read_log(path: Path) -> list[Message]:
    log: list[Message] = []
    with path.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            try:
                message = json.loads(line) if line.endswith(b"\n") else None
            except ValueError:
                message = None
            if not (isinstance(message, dict) and {"kind", "about"} <= message.keys()):
                raise ValueError(
                    f"Line {number} of {path} is not a message of a site's log. If a crash cut "
                    "it short, it was not sent, and you can delete it."
                )
            log.append(message)
    return log
