"""Changes to requests and replies, on the APIs that hold a conversation. The others are only recorded."""

from proxy.records import Api
from proxy.wire.dialects.anthropic.edit import MessagesEditor
from proxy.wire.dialects.chat.edit import ChatEditor
from proxy.wire.dialects.editor import Editor
from proxy.wire.dialects.ollama.edit import OllamaEditor
from proxy.wire.dialects.responses.edit import ResponsesEditor

EDITORS: dict[Api, Editor] = {
    "chat": ChatEditor(),
    "responses": ResponsesEditor(),
    "messages": MessagesEditor(),
    "ollama_chat": OllamaEditor(),
}
