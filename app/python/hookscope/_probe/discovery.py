"""Who this process is within its job, and the private directory where jobs are found."""

import hashlib
import itertools
import os
import socket
import stat
import sys
import time
from dataclasses import dataclass
from pathlib import Path

_attachments = itertools.count()
# What all ranks of a job have in common, and two jobs on one host do not.
_RENDEZVOUS = ("MASTER_ADDR", "MASTER_PORT", "PADDLE_MASTER", "PADDLE_TRAINER_ENDPOINTS")


@dataclass(frozen=True)
class Identity:
    id: str
    rank: int
    ranks: int

    def description(self) -> dict[str, object]:
        return {
            "id": self.id,
            "name": Path(sys.argv[0]).name if sys.argv and sys.argv[0] else "python",
            "pid": os.getpid(),
            "host": socket.gethostname(),
            "started": time.time(),
            "ranks": self.ranks,
        }


def identify(rank: int, ranks: int) -> Identity:
    """The ranks of a job arrive at one id without talking, if they attach in the same order."""
    job = str(os.getpid())
    if ranks > 1:
        meeting = "".join(os.environ.get(name, "") for name in _RENDEZVOUS) or str(os.getppid())
        job = hashlib.sha256(meeting.encode()).hexdigest()[:10]
    return Identity(f"{job}-{next(_attachments)}", rank, ranks)


def jobs_directory() -> Path:
    """Made if it is missing. Raises OSError if others could enter it."""
    path = Path(os.environ.get("HOOKSCOPE_JOBS") or f"/tmp/hookscope-{os.geteuid()}").absolute()
    path.mkdir(0o700, exist_ok=True)
    facts = path.lstat()
    if not stat.S_ISDIR(facts.st_mode) or facts.st_uid != os.geteuid() or facts.st_mode & 0o077:
        raise PermissionError(f"{path} must be a directory that you own, with mode 0700")
    return path
