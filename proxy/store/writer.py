"""The thread that writes, so that a slow, locked or full database never holds up a reply."""

import logging
import sqlite3
import threading
import time
from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import Future
from pathlib import Path
from typing import NamedTuple

from sqlite_utils import Database

from proxy.errors import UserError
from proxy.store.database import PAUSE_S, is_damage, transaction
from proxy.store.handle import Handle, inode_of
from proxy.store.maintenance.corruption import prepare_or_replace, set_aside

log = logging.getLogger(__name__)
MOST_WAITING = 2000
MOST_WAITING_BYTES = 128 * 2**20
# In a full queue, a client that has less than this part of it still gets in, until the queue is twice as full.
_SMALL_SHARE = 1 / 16
_RETRY_S = 1.0
_RETRY_WHEN_CLOSING_S = 0.05
_LOCK_WAIT_S = 0.2
_UPKEEP_EVERY_S = 5.0
_NO_FILE = -1


class Write(NamedTuple):
    apply: Callable[[Database], None]
    size: int
    client: str
    is_turn: bool
    done: Future[bool]


class Writer:
    """Applies writes in order. `upkeep` runs between them, and returns whether it has more to do."""

    def __init__(
        self,
        path: Path,
        upkeep: Callable[[Database], bool],
        on_failure: Callable[[str], None],
        replaces_damaged: bool = False,
    ) -> None:
        self.stuck = False
        # When closing, a database that cannot be written is tried again until this time.monotonic().
        self.give_up_at = 0.0
        self._problem: str | None = None
        # Only a turn that is stored ends this. A late review of the lost one succeeds, since it finds nothing to do.
        self._lost_turn: str | None = None
        self._handle = Handle(path, _LOCK_WAIT_S)
        self._inode = self._handle.inode
        self._replaces_damaged = replaces_damaged
        self._damage: dict[int | None, str] = {}
        self._met_damage: Future[bool] | None = None
        self._upkeep = upkeep
        self._on_failure = on_failure
        self._waiting: deque[Write] = deque()
        self._counts, self._sizes = Counter[str](), Counter[str]()
        self._wake = threading.Condition()
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._run, name="writer", daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return len(self._waiting)

    @property
    def problem(self) -> str | None:
        """Why the last write failed, or why the next has to wait."""
        problem = self._problem or self._lost_turn
        return problem or ("the database was removed or replaced" if self._has_lost_its_file() else None)

    def submit(
        self, apply: Callable[[Database], None], size: int = 0, client: str = "", is_turn: bool = False
    ) -> Future[bool]:
        """The future gives True once the write is committed, and False if it was dropped, failed or came too late."""
        write = Write(apply, size, client, is_turn, Future())
        write.done.set_running_or_notify_cancel()
        with self._wake:
            full = self._is_full_for(client)
            if not full and not self._closing.is_set():
                self._waiting.append(write)
                self._counts[client] += 1
                self._sizes[client] += size
                self._wake.notify()
                return write.done
        log.error(
            "A turn was not recorded: %s.", "too many wait for the database" if full else "the database is closed"
        )
        self._on_failure("overflow" if full else "error")
        write.done.set_result(False)
        return write.done

    def report_damage(self, inode: int | None, reason: str) -> None:
        """From any thread. A late report about a file that has been replaced does nothing."""
        if self._replaces_damaged:
            with self._wake:
                self._damage[inode] = reason
                self._wake.notify()

    def close(self) -> None:
        with self._wake:
            self._closing.set()
            self._wake.notify()
        self._thread.join()
        self._handle.close()
        if self._waiting:
            log.error("%d turns were not recorded: the database could still not be written.", len(self._waiting))
        while self._waiting:
            self._waiting.popleft().done.set_result(False)

    def _is_full_for(self, client: str) -> bool:
        used = max(len(self._waiting) / MOST_WAITING, self._sizes.total() / MOST_WAITING_BYTES)
        own = max(self._counts[client] / MOST_WAITING, self._sizes[client] / MOST_WAITING_BYTES)
        return used >= (2 if own < _SMALL_SHARE else 1)

    def _run(self) -> None:
        busy, kept_up = True, 0.0
        while True:
            with self._wake:
                if not self._waiting and not self._damage and not self._closing.is_set():
                    self._wake.wait(PAUSE_S if busy else _UPKEEP_EVERY_S)
            closing = self._closing.is_set()
            ready = self._follow_the_name() and self._replace_if_damaged()
            if not ready or (self._waiting and not self._write(self._waiting[0])):
                if not closing:
                    self._closing.wait(_RETRY_S)
                elif self._waiting and time.monotonic() < self.give_up_at:
                    time.sleep(_RETRY_WHEN_CLOSING_S)
                else:
                    return
            elif not self._waiting and closing:
                return
            elif not self._waiting or time.monotonic() - kept_up > _RETRY_S:
                busy, kept_up = self._keep_up(), time.monotonic()

    def _has_lost_its_file(self) -> bool:
        return self._replaces_damaged and inode_of(self._handle.path) != self._inode

    def _follow_the_name(self) -> bool:
        """Moves on to the file that now has the database's name, or makes one. False if that cannot be done yet."""
        if not self._has_lost_its_file():
            return True
        path = self._handle.path
        # From now on nothing keeps the old file open, so a new one may be given its number.
        self._inode, replaced = _NO_FILE, inode_of(path) is not None
        self._handle.leave_old_files()
        try:
            _, was_damaged = prepare_or_replace(path.parent)
            self._open_new_file()
        except (UserError, OSError, sqlite3.Error) as error:
            return self._wait_for(error)
        if replaced:
            log.error("%s was replaced while thinktap ran. Turns now go into the file that is there.", path)
        else:
            log.error("%s was removed while thinktap ran, with its turns. A new one takes over.", path)
        self._on_failure("damaged" if was_damaged else "replaced")
        return True

    def _open_new_file(self) -> None:
        with self._handle.using():
            self._inode = self._handle.inode
        self.stuck, self._problem, self._lost_turn = False, None, None

    def _replace_if_damaged(self) -> bool:
        """False if that is due, but cannot be done yet."""
        with self._wake:
            reports, self._damage = self._damage, {}
        inode = self._inode
        if inode not in reports:
            return True
        try:
            set_aside(self._handle.path, reports[inode])
            self._open_new_file()
        except (UserError, sqlite3.Error) as error:
            self.report_damage(inode, reports[inode])
            return self._wait_for(error)
        self._on_failure("damaged")
        return True

    def _wait_for(self, error: Exception) -> bool:
        if not self.stuck:
            log.warning("The database cannot be written (%s). Turns wait, and are retried.", error)
        self.stuck, self._problem = True, str(error)
        self._on_failure("retry")
        return False

    def _write(self, write: Write) -> bool:
        """False if the database cannot be written yet."""
        problem = None
        try:
            with self._handle.using() as db, transaction(db):
                write.apply(db)
        except Exception as error:
            # Once for each write, so that one which fails in any file cannot set aside one after another.
            if is_damage(error) and self._replaces_damaged and write.done is not self._met_damage:
                self._met_damage = write.done
                self.report_damage(self._handle.inode, str(error))
                return True
            # Errors that Python raises itself, as for garbled text, have no code.
            code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR)
            if isinstance(error, sqlite3.OperationalError) and code != sqlite3.SQLITE_ERROR:
                return self._wait_for(error)
            log.exception("A turn could not be recorded.")
            self._on_failure("error")
            # Without the message, which could quote a prompt.
            problem = "the last write failed; the log says why"
        if self.stuck:
            log.warning("The database can be written again.")
        if write.is_turn:
            self._lost_turn = problem
        self.stuck, self._problem = False, problem
        with self._wake:
            self._waiting.popleft()
            self._counts[write.client] -= 1
            self._sizes[write.client] -= write.size
            if not self._counts[write.client]:
                del self._counts[write.client], self._sizes[write.client]
        write.done.set_result(problem is None)
        return True

    def _keep_up(self) -> bool:
        try:
            with self._handle.using() as db:
                return self._upkeep(db)
        except sqlite3.OperationalError as error:
            log.debug("Upkeep has to wait: %s", error)
        except Exception as error:
            if is_damage(error) and self._replaces_damaged:
                self.report_damage(self._handle.inode, str(error))
                return False
            log.exception("Upkeep failed.")
            self._on_failure("error")
        return False
