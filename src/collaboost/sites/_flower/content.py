"""Our messages as the content of Flower's."""

import json

from flwr.app import ConfigRecord, RecordDict

from collaboost.sites._messages import Message

# The coordinator's last word. It has no reply.
FINISHED: Message = {"kind": "finished"}


def as_content(message: Message) -> RecordDict:
    return RecordDict({"collaboost": ConfigRecord({"json": json.dumps(message)})})


def message_in(content: RecordDict) -> Message:
    text = content.config_records.get("collaboost", ConfigRecord()).get("json")
    message = json.loads(text) if isinstance(text, str) else None
    if not isinstance(message, dict):
        raise ValueError("It is not a message of collaboost.")
    return message
