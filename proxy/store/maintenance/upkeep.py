"""What the writer does between writes."""

from sqlite_utils import Database

from proxy.config.schema import ThoughtsConfig
from proxy.store.maintenance.purging import purge
from proxy.store.maintenance.retention import trim


def upkeep(db: Database, limits: ThoughtsConfig) -> bool:
    """Does a short step of each chore, and says whether more is due."""
    return any([trim(db, limits), purge(db)])
