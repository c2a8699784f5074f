import gc
import ipaddress
import subprocess
import sys

import psutil
import pytest

from pipeline.cli import main
from pipeline.errors import EnvironmentFault, InputError
from pipeline.games.scienceworld.jvm import Jvm


def gone(process):
    """Nobody may be there to reap an orphan, so a zombie counts."""
    for _ in range(600):
        try:
            if process.status() == psutil.STATUS_ZOMBIE:
                return True
            process.wait(0.1)
        except psutil.TimeoutExpired:
            continue
        except psutil.NoSuchProcess:
            return True
    return False


def test_a_run_without_java_says_what_to_install(workdir, monkeypatch, capsys):
    monkeypatch.setenv("JAVA_HOME", str(workdir))
    assert main(["run", "experiment=scienceworld", "effort=smoke"]) == 2
    message = " ".join(capsys.readouterr().err.split())
    assert "needs a Java runtime" in message
    assert "default-jre-headless" in message


def test_a_java_that_cannot_start_is_quoted(tmp_path, monkeypatch):
    java = tmp_path / "bin" / "java"
    java.parent.mkdir()
    java.write_text("#!/bin/sh\necho 'Unrecognized VM option' >&2\nexit 1\n")
    java.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(tmp_path))
    with pytest.raises(InputError, match=r"could not start ScienceWorld: Unrecognized VM option\. Install Java"):
        Jvm()


def test_a_jvm_that_dies_in_a_call_is_reported_once(caplog):
    jvm = Jvm()
    with pytest.raises(EnvironmentFault, match="Java process exited with status 3"), jvm.calling() as classes:
        classes.System.exit(3)
    with pytest.raises(EnvironmentFault, match="exited with status 3"), jvm.calling():
        pass
    assert not caplog.records


def test_the_jvm_listens_on_loopback_alone_and_stops_with_its_owner():
    jvm = Jvm()
    process = psutil.Process(jvm.process.pid)
    addresses = [ipaddress.ip_address(found.laddr.ip) for found in process.net_connections("inet")]
    assert addresses
    assert all((getattr(address, "ipv4_mapped", None) or address).is_loopback for address in addresses)
    del jvm
    gc.collect()
    assert not process.is_running()


def test_the_jvm_does_not_outlive_a_parent_that_is_killed():
    script = "from pipeline.games.scienceworld.jvm import Jvm; jvm = Jvm(); print(jvm.process.pid, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        jvm = psutil.Process(int(parent.stdout.readline()))
        parent.kill()
    assert gone(jvm)
