from tests.support.agents import aider, codex, opencode, outside

__all__ = ["aider", "codex", "opencode", "outside"]
