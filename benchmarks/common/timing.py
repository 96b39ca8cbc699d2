"""Measures of time and memory."""

import json
import os
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.common.results import ROOT


def seconds(function, repeats=1):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        function()
        times.append(time.perf_counter() - started)
    return min(times)


def best_times(jobs, repeats):
    """The jobs take turns, so that a slow spell of the machine falls on all."""
    return dict(zip(jobs, np.min([list(map(seconds, jobs.values())) for _ in range(repeats)], 0)))


def resident_bytes(field="VmHWM"):
    """By default the peak. Not `getrusage`, whose peak a process inherits from its parent."""
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def run_python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    options = {"cwd": ROOT, "env": os.environ | environment, "stdout": subprocess.PIPE}
    return subprocess.run(command, check=True, **options).stdout


def in_new_process(function, *arguments, **environment):
    """What the function returns there. Its arguments and its result are plain data."""
    name = function.__name__
    call = f"import json; from {function.__module__} import {name}; "
    call += f"print(json.dumps({name}(*{arguments!r})))"
    return json.loads(run_python("-c", call, **environment).splitlines()[-1])
