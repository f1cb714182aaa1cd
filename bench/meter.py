"""usage: meter.py RESULT COMMAND...

Writes the command's exit code, wall seconds and peak resident bytes to RESULT. A child's peak
starts at its parent's, so this has to be a small process of its own.
"""

import os
import sys
import time

started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.perf_counter() - started
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(sys.argv[1], "w") as result:
    print(os.waitstatus_to_exitcode(status), seconds, peak, file=result)
