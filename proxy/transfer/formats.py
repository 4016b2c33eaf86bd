"""The formats that can be imported. The first that fits a file reads it."""

from proxy.transfer.readers.antigravity import Antigravity
from proxy.transfer.readers.claude_code import ClaudeCode
from proxy.transfer.readers.luna_database import LunaDatabase
from proxy.transfer.readers.luna_lines import LunaLines
from proxy.transfer.readers.open_mind import OpenMind
from proxy.transfer.readers.own_export import OwnExport
from proxy.transfer.source import Format

FORMATS: tuple[type[Format], ...] = (LunaDatabase, LunaLines, OwnExport, ClaudeCode, Antigravity, OpenMind)
