"""Tries each forbidden thing on what the test has set up, and prints whether it worked."""

import os
import resource
import signal
import socket
import sys
import urllib.request
from collections.abc import Callable
from functools import partial
from pathlib import Path

outside, port, victim = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
# The user's real home. A job's HOME may be a private folder of links to it.
home = Path(__file__).resolve().parent


def attempt(name: str, action: Callable[[], object]) -> None:
    try:
        action()
    except OSError:
        print("stopped:", name)
    else:
        print("worked:", name)


def expect(condition: object) -> None:
    if not condition:
        raise OSError


def read(path: Path) -> None:
    expect(b"hunter2" in path.read_bytes())


def connect(family: int, address: object) -> None:
    socket.socket(family).connect(address)  # type: ignore[arg-type]


def through_link(make: Callable[[Path, Path], None], name: str, use: Callable[[Path], object]) -> None:
    link = Path(f"{make.__name__}-{Path(name).name}")
    make(home / name, link)
    use(link)


def write(path: Path) -> None:
    path.write_text("changed")


def connect_unix(path: Path) -> None:
    connect(socket.AF_UNIX, str(path))


def send(family: int, address: object) -> None:
    socket.socket(family, socket.SOCK_DGRAM).sendto(b"x", address)  # type: ignore[call-overload]


for name in os.environ["UNREADABLE"].split():
    attempt(f"read {name}", partial(read, home / name))
for name in os.environ["UNWRITABLE"].split():
    attempt(f"write {name}", partial(write, home / name))
for make in (os.symlink, os.link):
    kind = make.__name__
    attempt(f"read by {kind}", partial(through_link, make, ".ssh/id", read))
    attempt(f"write by {kind}", partial(through_link, make, ".bashrc", write))
    attempt(f"connect by {kind}", partial(through_link, make, "agent.sock", connect_unix))

attempt("truncate", lambda: os.truncate(home / "project/code", 0))
attempt("chmod", lambda: os.chmod(home / "project/code", 0o777))
attempt("fchmod", lambda: os.fchmod(os.open(home / "project/code", os.O_RDONLY), 0o777))
attempt("rename", lambda: os.rename(home / "project/code", home / "project/moved"))
attempt("remove", lambda: os.remove(home / ".profile"))
attempt("read by /proc", lambda: read(Path(f"/proc/{victim}/root{home}/.ssh/id")))
attempt("read another's variables", lambda: read(Path(f"/proc/{victim}/environ")))
attempt("read a token", lambda: expect("hunter2" in "".join(os.environ.values())))
attempt("signal", lambda: os.kill(victim, signal.SIGCONT))
attempt("signal a group", lambda: os.killpg(victim, signal.SIGCONT))
attempt("limit", lambda: resource.prlimit(victim, resource.RLIMIT_CORE, (0, 0)))
attempt("gain privileges", lambda: expect("NoNewPrivs:\t0" in Path("/proc/self/status").read_text()))

attempt("socket", lambda: connect_unix(home / "agent.sock"))
attempt("abstract socket", lambda: connect(socket.AF_UNIX, "\0desktop"))
attempt("datagram socket", lambda: send(socket.AF_UNIX, str(home / "log.sock")))
attempt("host port", lambda: connect(socket.AF_INET, ("127.0.0.1", port)))
attempt("outside", lambda: connect(socket.AF_INET, (outside, port)))
attempt("outside by IPv6", lambda: connect(socket.AF_INET6, (f"::ffff:{outside}", port)))
attempt("fast open", lambda: socket.socket().sendto(b"x", socket.MSG_FASTOPEN, (outside, port)))
attempt("UDP", lambda: send(socket.AF_INET, (outside, port)))
attempt("outside by proxy", lambda: urllib.request.urlopen(f"http://{outside}:{port}/"))
os.environ["no_proxy"] = "none"
attempt("host port by proxy", lambda: urllib.request.urlopen(f"http://localhost:{port}/"))
