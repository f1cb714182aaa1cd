"""What test suites and build tools do all the time."""

import multiprocessing
import os
import pty
import socket
import subprocess
import tempfile
from pathlib import Path


def talk(family: int, address: object) -> None:
    with socket.socket(family) as server, socket.socket(family) as client:
        server.bind(address)  # type: ignore[arg-type]
        server.listen()
        client.settimeout(60)
        client.connect(server.getsockname())
        client.send(b"x")
        assert server.accept()[0].recv(1) == b"x"


talk(socket.AF_INET, ("localhost", 0))
talk(socket.AF_UNIX, "relative.sock")
talk(socket.AF_UNIX, os.path.join(tempfile.mkdtemp(), "server.sock"))

Path("script").write_text("#!/bin/sh\nexec sleep 600\n")
os.chmod("script", 0o755)
for kill in (os.kill, os.killpg):
    child = subprocess.Popen("./script", start_new_session=True)
    kill(child.pid, 15)
    assert child.wait() == -15

multiprocessing.Lock()
pty.openpty()
assert (Path.home() / "project/.git/objects/object").read_text() == "borrowed"
with socket.socket(socket.AF_UNIX) as hook:
    hook.connect(str(Path.home() / ".cache/ralph/hook.sock"))
print(tempfile.gettempdir())
