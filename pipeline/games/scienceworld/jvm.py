"""One Java process, which serves every ScienceWorld episode of this Python process."""

import logging
import os
import shutil
import subprocess
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from pipeline.errors import EnvironmentFault, InputError

FLAGS = (
    "-XX:+UseSerialGC",  # we call from one thread, and the other cores are the learner's
    "-Xmn96m",
    "-Xmx1g",
    "-XX:+ExitOnOutOfMemoryError",
    "-XX:-UsePerfData",  # or a killed JVM leaves a file behind
    # The simulator keeps objects in hash sets. With one hash for all, their order is that of insertion in every run.
    "-XX:+UnlockExperimentalVMOptions",
    "-XX:hashCode=2",
)
START_PATIENCE = 60.0
PATIENCE = 600.0
"""Seconds that one call may take. The gold path of a genetics task takes 10 or more."""
INSTALL_JAVA = "Install Java 11 or later (on Debian: apt-get install default-jre-headless)"


def find_java() -> str:
    """The path of `java`, found as py4j would: in JAVA_HOME if that is set, and else on the PATH."""
    home = os.environ.get("JAVA_HOME")
    found = shutil.which("java", path=str(Path(home, "bin")) if home else None)
    if found is None:
        where = f"JAVA_HOME ({home}) has no bin/java" if home else "there is no `java` on the PATH"
        raise InputError(f"ScienceWorld needs a Java runtime, and {where}. {INSTALL_JAVA}.")
    return str(Path(found).absolute())


class Jvm:
    """A Java process with the simulator's classes, reached through py4j.

    It listens on loopback and asks for a token. It exits when its standard input closes, so also if we are killed.
    `classes` is the root of Java's packages. Reach it only inside `calling`.
    """

    def __init__(self) -> None:
        from py4j.java_gateway import GatewayParameters, JavaGateway, find_jar_path
        from scienceworld.constants import BASEPATH, JAR_PATH

        # py4j would log a traceback for each attempt to reach a dead JVM, which `calling` reports once.
        logging.getLogger("py4j").setLevel(logging.CRITICAL)
        logging.getLogger().addFilter(_not_py4j)
        self._errors = TemporaryFile()  # noqa: SIM115
        self._lock = threading.RLock()
        # py4j's own jar comes first: the copy in the simulator's is too old to know tokens.
        java = find_java()
        jars = os.pathsep.join([find_jar_path(), JAR_PATH])
        command = [java, *FLAGS, "-cp", jars, "py4j.GatewayServer", "--die-on-broken-pipe", "--enable-auth", "0"]
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            cwd=BASEPATH,  # the simulator keeps a table of object types in its working directory
            start_new_session=True,  # Ctrl-C is ours to handle, and we need the JVM to finish the update
        )
        self.stop = weakref.finalize(self, _stop, self.process, self._errors)
        port, token = self._greeting(java)
        parameters = GatewayParameters(port=port, auth_token=token, read_timeout=PATIENCE)
        self.gateway = JavaGateway(gateway_parameters=parameters)
        self.classes: Any = self.gateway.jvm
        with self.calling() as classes:  # the simulator prints as it works, and nobody reads that pipe
            classes.System.setOut(classes.java.io.PrintStream(classes.java.io.OutputStream.nullOutputStream()))

    def _greeting(self, java: str) -> tuple[int, str]:
        assert self.process.stdout is not None
        watchdog = threading.Timer(START_PATIENCE, self.process.kill)
        watchdog.start()
        try:
            port, token = (self.process.stdout.readline().decode(errors="replace").strip() for _ in range(2))
        finally:
            watchdog.cancel()
        if not (port.isdigit() and token):
            why = self._last_words() or f"{port} {token}".strip() or "it said nothing"
            self.stop()
            raise InputError(f"{java} could not start ScienceWorld: {why}. {INSTALL_JAVA}.")
        return int(port), token

    @contextmanager
    def calling(self) -> Iterator[Any]:
        """A context for calls that belong together. Worlds share the simulator's statics, so other threads wait."""
        from py4j.protocol import Py4JError, Py4JJavaError

        with self._lock:
            if self.process.poll() is not None:
                raise self._death()
            try:
                yield self.classes
            except Py4JJavaError as error:
                raise EnvironmentFault(f"ScienceWorld's simulator raised {error.java_exception.toString()}") from None
            except Py4JError as error:
                with suppress(subprocess.TimeoutExpired):
                    self.process.wait(timeout=2)
                    raise self._death() from None
                self.process.kill()
                raise EnvironmentFault(f"ScienceWorld's Java process gave no usable answer: {error}") from None

    def _death(self) -> EnvironmentFault:
        status = self.process.returncode
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        advice = self._last_words() or "It may have been out of memory: lower ppo.num_envs, and run again"
        return EnvironmentFault(f"ScienceWorld's Java process {how}. {advice}.")

    def _last_words(self) -> str:
        if self._errors.closed:
            return ""
        self._errors.seek(0)
        return " ".join(self._errors.read().decode(errors="replace").split())[-300:].rstrip(".")


def _not_py4j(record: logging.LogRecord) -> bool:
    """It also writes to the root logger."""
    return record.module != "java_gateway"


def _stop(process: subprocess.Popen, errors: IO[bytes]) -> None:
    with process, errors:
        process.kill()
