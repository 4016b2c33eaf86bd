"""What an agent's thinking last concluded."""

from sqlite_utils import Database

from proxy.analysis.thinking.highlight import highlight
from proxy.records import Round

# So that an agent that has never thought does not have the whole record searched for it, at every request.
_SEARCHED = 5000


def recent_conclusions(db: Database, agent: str, count: int) -> list[str]:
    """Oldest first."""
    query = f"""SELECT seq FROM (SELECT * FROM turns ORDER BY seq DESC LIMIT {_SEARCHED})
                WHERE agent = ? AND thinking_chars AND status = 'complete' AND kind != 'background'
                AND origin IN ('client', 'import') LIMIT ?"""
    conclusions = [_conclusion(db, seq) for (seq,) in db.execute(query, [agent, count]).fetchall()]
    return list(filter(None, reversed(conclusions)))


def _conclusion(db: Database, seq: int) -> str:
    thoughts = db.execute("SELECT reasoning FROM rounds WHERE seq = ? ORDER BY number", [seq])
    return highlight([Round(reasoning) for (reasoning,) in thoughts])
