"""File locks that the kernel frees when their holder dies."""

import fcntl
import os
import time
import weakref
from pathlib import Path


class Lock:
    def __init__(self, path: Path, descriptor: int | None = None) -> None:
        """`descriptor` is one that was inherited with the lock already held."""
        self.path = path
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600) if descriptor is None else descriptor
        os.set_inheritable(self.descriptor, False)
        self.close = weakref.finalize(self, os.close, self.descriptor)
        self.close.atexit = False

    def acquire(self, *, shared: bool = False, seconds: float = 0) -> bool:
        deadline = time.monotonic() + seconds
        while True:
            try:
                fcntl.flock(self.descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
                return True
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    return False
                time.sleep(0.02)

    def release(self) -> None:
        fcntl.flock(self.descriptor, fcntl.LOCK_UN)

    def holder(self) -> int | None:
        """The id of the process that holds the lock, if one does."""
        if self.acquire():
            self.release()
            return None
        return int(os.pread(self.descriptor, 20, 0).strip() or 0) or None

    def name_holder(self, pid: int) -> None:
        os.pwrite(self.descriptor, b"%-20d" % pid, 0)

    def is_intact(self) -> bool:
        """False once the file has been deleted or replaced."""
        try:
            return os.path.samestat(os.fstat(self.descriptor), self.path.stat())
        except OSError:
            return False

    def touch(self) -> None:
        os.utime(self.descriptor)

    def acquire_if_idle(self, seconds: float) -> bool:
        """Take a lock that clients share, if none holds it and none has touched it for that long."""
        return time.time() - os.fstat(self.descriptor).st_mtime >= seconds and self.acquire()
