"""Run Python in a new process, for what cannot be seen from inside this one."""

import os
import signal
import subprocess
import sys
import textwrap
from contextlib import contextmanager, suppress
from pathlib import Path


def start(*arguments, env=None, **options):
    """Start ``python arguments``, able to import the modules of this folder."""
    path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.getenv("PYTHONPATH")]))
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": path} | {key: str(v) for key, v in (env or {}).items()},
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "encoding": "utf-8", **options},
    )


def output_of(process):
    """What a process prints. It must succeed, with nothing on standard error."""
    try:
        out, err = process.communicate(timeout=600)
    finally:
        process.kill()
    assert (process.returncode, err) == (0, ""), err
    return out


def run(code, **options):
    return output_of(start("-c", textwrap.dedent(code), **options))


@contextmanager
def interruptible(*arguments, **options):
    """A process group that hears Ctrl-C, even where this one was told to ignore it."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    process = start(*arguments, start_new_session=True, **options)
    signal.signal(signal.SIGINT, before)
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)


def stop(process, number=signal.SIGINT):
    """Signal its group as a terminal would, and return its standard error once it has ended."""
    os.killpg(process.pid, number)
    return process.communicate(timeout=60)[1]
