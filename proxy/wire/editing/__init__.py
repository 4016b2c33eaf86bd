"""Changes to requests and replies, on the three APIs that hold a conversation. The others are only recorded."""

from proxy.records import Api
from proxy.wire.editing.base import Editor
from proxy.wire.editing.chat import ChatEditor
from proxy.wire.editing.messages import MessagesEditor
from proxy.wire.editing.responses import ResponsesEditor

EDITORS: dict[Api, Editor] = {"chat": ChatEditor(), "responses": ResponsesEditor(), "messages": MessagesEditor()}
