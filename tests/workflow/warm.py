"""A `python` whose processes start with the large libraries imported, which saves each about ten seconds.

The command hands its arguments, environment and streams to a server, which forks. It passes signals on, and if it
is killed so is the fork. The server has been through one small run, which fills the libraries' caches.
"""

import fcntl
import gc
import json
import os
import runpy
import select
import signal
import socket
import subprocess
import sys
import traceback
import warnings
from collections import defaultdict
from contextlib import contextmanager, redirect_stdout, suppress
from importlib import import_module
from pathlib import Path

ROOT = str(Path(__file__).parents[2])
LIBRARIES = """
    scipy.optimize matplotlib.backends.backend_svg pettingzoo dvc.cli dvc.repo.experiments dvc.repo.reproduce
    dvc.repo.index dvc.scm dulwich.porcelain pygit2 mlflow.cli flask uvicorn pipeline.games.city pipeline.sweeps.driver
"""
MODULES = ("stages.", "pipeline.cli", "pipeline.workflow.rank", "dvc", "submitit.core", "joblib", "mlflow", "uvicorn")
COMMAND = """\
#!{python} -IS
import json, os, signal, socket, sys
module = sys.argv[sys.argv.index("-m") + 1] if "-m" in sys.argv else ""
if not module.startswith({modules!r}):
    os.execv({python!r}, [{python!r}, *sys.argv[1:]])
streams = [int(number) for number in os.listdir("/proc/self/fd") if os.path.exists("/proc/self/fd/" + number)]
here = os.getcwd()
os.chdir({folder!r})  # the address of a socket must be short
server = socket.socket(socket.AF_UNIX)
server.connect("socket")
request = [streams, here, dict(os.environ), module, sys.argv[sys.argv.index("-m") + 2 :]]
socket.send_fds(server, [json.dumps(request).encode()], streams)
for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR2):
    signal.signal(number, lambda number, _: server.send(bytes([number])))
sys.exit(server.recv(1)[0])
"""


@contextmanager
def warm_commands(folder):
    """Yields a folder with `python`, `dvc` and `maskwright` in it. `folder` gets the server's own run."""
    commands = folder / "bin"
    commands.mkdir()
    scripts = {"python": COMMAND.format(python=sys.executable, folder=str(folder), modules=MODULES)}
    for name, module in (("dvc", "dvc"), ("maskwright", "pipeline.cli")):
        scripts[name] = f'#!/bin/sh\nexec "{commands}/python" -m {module} "$@"\n'
    for name, text in scripts.items():
        (commands / name).write_text(text)
        (commands / name).chmod(0o755)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    alone = {"PATH": os.environ["PATH"], "HOME": str(Path.home()), "OMP_NUM_THREADS": "1"}  # threads survive no fork
    with subprocess.Popen([sys.executable, "-P", __file__], cwd=folder, env=alone, **pipes) as server:
        assert server.stdout.readline() == b"ready\n"
        yield commands


def serve():
    """Until standard input closes."""
    sys.path.insert(0, ROOT)
    import_module("pipeline.project").prepare_process()
    with redirect_stdout(sys.stderr):
        assert import_module("tests.workflow.runs").run(*import_module("tests.workflow.coin").COIN) == 0
    for name in LIBRARIES.split():
        import_module(name)
    gc.freeze()
    sys.executable = str(Path("bin/python").absolute())
    listener = socket.create_server("socket", family=socket.AF_UNIX)
    signal.signal(signal.SIGCHLD, reap)
    print("ready", flush=True)
    while select.select([listener, sys.stdin], [], [])[0] == [listener]:
        with listener.accept()[0] as command:
            if os.fork() == 0:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                mind(command)


def reap(*_):
    """Forks that nobody waits for would be missing from what `time` reports of the tests."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


def mind(command):
    request, streams, _, _ = socket.recv_fds(command, 2**20, 64)
    if (pid := os.fork()) == 0:
        become(streams, *json.loads(request))
    while not (ended := os.waitpid(pid, os.WNOHANG))[0]:
        if select.select([command], [], [], 0.02)[0]:
            if sent := command.recv(1):
                os.kill(pid, sent[0])
            else:
                with suppress(ProcessLookupError):
                    os.killpg(pid, signal.SIGKILL)
    with suppress(OSError):
        command.send(bytes([os.waitstatus_to_exitcode(ended[1]) % 256]))
    os._exit(0)


def become(streams, numbers, folder, environment, module, arguments):
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    aside = [fcntl.fcntl(stream, fcntl.F_DUPFD, 512) for stream in streams]
    os.closerange(3, 512)
    for number, stream in zip(numbers, aside, strict=True):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[:0] = [folder, *filter(None, environment.get("PYTHONPATH", "").split(os.pathsep))]
    warnings.filterwarnings("ignore", ".* found in sys.modules", RuntimeWarning)
    sys.argv[1:], status = arguments, 0
    try:
        if "NO_CHARTS" in environment:
            import_module("pipeline.report.page")._charts = lambda content: defaultdict(str)
        runpy.run_module(module, run_name="__main__", alter_sys=True)
    except SystemExit as ending:
        status = ending.code or 0
    except BaseException:
        traceback.print_exc()
        status = 1
    sys.stdout.flush()
    for child in sys.modules["psutil"].Process().children():
        if "joblib" in " ".join(child.cmdline()):
            child.kill()  # as an orderly exit would
    os._exit(status)


if __name__ == "__main__":
    serve()
