"""Starts the other ranks of a training run, and connects them.

Lightning's own launchers do not fit. One repeats the command in every rank, and with it the checks, the cloning or a
whole sweep. The other moves the first rank to a child process, away from the caller's callbacks. Like torchrun, both
listen on every address. So the first rank runs the pipeline alone, and hands the others a plan when it comes to
`train`. On each further node the same command starts that node's ranks and waits for them.
"""

import json
import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from ipaddress import ip_address
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from pipeline.console import say
from pipeline.errors import EnvironmentFault, InputError, MaskwrightError
from pipeline.interrupts import terminable
from pipeline.learn.settings import TrainerSettings
from pipeline.project import code_digest
from pipeline.settings import require

if TYPE_CHECKING:
    from torch.distributed import TCPStore

    from pipeline.learn.ranks import Ranks

LOOPBACK = "127.0.0.1"
JOIN = timedelta(minutes=30)
"""How long a node waits for another to start, and a rank for the others to finish a rollout or a validation."""
PLAN = timedelta(days=7)
"""How long the stages before `train` may take."""
GRACE_SECONDS = 10
SLURM_FIRST_PORT, SLURM_PORTS = 15_000, 10_000
"""A job's id picks its port among these, so that jobs on one node do not meet."""
FAULT = "fault"
"""The key in the store under which a rank leaves the fault that ended it."""
DISMISSED = 75
"""The exit status of a rank that leaves the reporting to the first."""


class RankLost(MaskwrightError):
    """A rank failed, was killed or never started."""

    exit_status = 1


@dataclass(frozen=True)
class Rendezvous:
    """Where the first rank listens, and the number of this node."""

    address: str = LOOPBACK
    port: int = 0
    node: int = 0

    @classmethod
    def of(cls, settings: TrainerSettings) -> Self:
        if settings.nodes == 1:
            return cls()
        variables = dict(os.environ)
        if "NODE_RANK" not in variables and "SLURM_NODEID" in variables:
            variables = _from_slurm(variables, settings.nodes) | variables
        address = variables.get("MASTER_ADDR", "")
        port = variables.get("MASTER_PORT", "")
        node = variables.get("NODE_RANK", "")
        require(
            address and port.isdecimal() and 0 < int(port) < 2**16 and node.isdecimal() and int(node) < settings.nodes,
            f"trainer.nodes={settings.nodes} needs Slurm, or MASTER_ADDR, MASTER_PORT and a NODE_RANK below "
            f"{settings.nodes} on every node",
        )
        return cls(address, int(port), int(node))


def _from_slurm(variables: dict[str, str], nodes: int) -> dict[str, str]:
    """MASTER_ADDR, MASTER_PORT and NODE_RANK of this `srun`.

    Lightning's reader of these variables expects a task for each device, and refuses one for each node.
    """

    def first_of(*names: str, default: str = "") -> str:
        return next((variables[name] for name in names if name in variables), default)

    tasks = first_of("SLURM_STEP_NUM_TASKS", "SLURM_NTASKS", default=str(nodes))
    given = first_of("SLURM_STEP_NUM_NODES", "SLURM_NNODES", "SLURM_JOB_NUM_NODES", default=str(nodes))
    require(
        tasks == given == str(nodes),
        f"trainer.nodes={nodes} needs one task on each of {nodes} nodes, but Slurm gave {tasks} tasks on {given}: "
        f"use srun -N{nodes} -n{nodes}, and trainer.devices for the processes of a node",
    )
    hosts = first_of("SLURM_STEP_NODELIST", "SLURM_JOB_NODELIST", "SLURM_NODELIST")
    lowest = re.sub(r"\[(\d+)[^]]*]", r"\1", hosts)  # "gpu[07-09,12],big1" becomes "gpu07,big1"
    job = first_of("SLURM_JOB_ID", default="0")
    return {
        "MASTER_ADDR": lowest.partition(",")[0],
        "MASTER_PORT": str(SLURM_FIRST_PORT + int(job) % SLURM_PORTS) if job.isdecimal() else "",
        "NODE_RANK": variables["SLURM_NODEID"],
    }


class Launcher:
    """The first rank's side of the launch.

    It listens from the start of the run, so that other nodes also learn if it never trains.
    """

    def __init__(self, settings: TrainerSettings) -> None:
        from torch.distributed import TCPStore

        self.settings = settings
        rendezvous = Rendezvous.of(settings)
        try:
            listener = socket.create_server(
                (rendezvous.address, rendezvous.port)
            )  # torch would listen on every address
        except OSError as error:
            raise InputError(f"cannot listen at {rendezvous.address}:{rendezvous.port}: {error.strerror}") from None
        self.rendezvous = Rendezvous(rendezvous.address, listener.getsockname()[1])
        self.store = TCPStore(
            rendezvous.address, self.rendezvous.port, is_master=True, timeout=JOIN, master_listen_fd=listener.detach()
        )

    def __enter__(self) -> Self:
        """Start this node's other ranks. They import their libraries while the earlier stages run."""
        self._stack = ExitStack()
        local_ranks = range(1, self.settings.devices)
        self._processes = self._stack.enter_context(_started(self.settings, self.rendezvous, local_ranks))
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        del self.store

    @contextmanager
    def launched(self, plan: dict[str, Any]) -> Iterator["Ranks"]:
        """Within the block, every other rank is running `train_stage.assist(plan)`."""
        import torch

        from pipeline.learn.local_ranks import Host

        settings = self.settings
        device = claim_device(0, settings)
        with ExitStack() as stack:
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(_threads_each(settings))
            local = device == "cpu" and settings.nodes == 1 and os.name == "posix"
            host = Host(settings.ranks, stack) if local else None
            given = {"code": code_digest(), "device": device, "plan": plan, "host": host and str(host.folder)}
            self.store.set("plan", json.dumps(given))
            self._await(self._processes)
            ranks = stack.enter_context(host.accept() if host else process_group(self.store, 0, settings, device))
            try:
                yield ranks
            except RuntimeError as error:
                if not is_lost_peer(error):
                    raise
                raise RankLost("another rank failed or was killed. The same command carries on") from error
        for process in self._processes:
            process.wait()

    @contextmanager
    def faults_relayed(self) -> Iterator[None]:
        """Where a rank is lost to a fault in its environment, raise that fault, as if this rank had met it."""
        try:
            yield
        except RuntimeError as error:
            if not (is_lost_peer(error) and self.store.check([FAULT])):
                raise
            message, episode = json.loads(self.store.get(FAULT))
            fault = EnvironmentFault(message)
            fault.episode = episode and (episode[0], np.array(episode[1], np.int64))
            raise fault from None

    def _await(self, processes: list[subprocess.Popen[bytes]]) -> None:
        deadline = time.monotonic() + JOIN.total_seconds()
        while (ready := self.store.add("ready", 0) + 1) < self.settings.ranks:
            if time.monotonic() > deadline or any(process.poll() is not None for process in processes):
                raise RankLost(f"only {ready} of {self.settings.ranks} ranks started")
            time.sleep(0.05)


@contextmanager
def faults_posted(store: "TCPStore") -> Iterator[None]:
    """The other side of `Launcher.faults_relayed`. The first rank then has all that there is to say."""
    try:
        yield
    except EnvironmentFault as fault:
        store.set(FAULT, json.dumps([str(fault), fault.episode and (fault.episode[0], fault.episode[1].tolist())]))
        sys.exit(DISMISSED)


def serve(settings: TrainerSettings, rendezvous: Rendezvous) -> None:
    """All that the command does on a node other than the first."""
    say(f"This is node {rendezvous.node}. It joins node 0 when that comes to train.")
    with terminable(), _started(settings, rendezvous, range(settings.devices)) as processes:
        statuses = {process.wait() for process in processes}
    if statuses - {0, DISMISSED}:
        raise RankLost(f"a rank on node {rendezvous.node} failed")
    say("Node 0 has ended, and its output says why." if DISMISSED in statuses else "This node's part is done.")


@contextmanager
def _started(
    settings: TrainerSettings, rendezvous: Rendezvous, local_ranks: range
) -> Iterator[list[subprocess.Popen[bytes]]]:
    threads = _threads_each(settings)
    patience = JOIN.total_seconds() if rendezvous.node else GRACE_SECONDS
    processes = []
    try:
        for local_rank in local_ranks:
            numbers = (rendezvous.port, rendezvous.node * settings.devices + local_rank, patience)
            command = [sys.executable, "-m", "pipeline.workflow.rank_main", rendezvous.address, *map(str, numbers)]
            processes.append(subprocess.Popen(command, env=os.environ | {"OMP_NUM_THREADS": str(threads)}))
        yield processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def _threads_each(settings: TrainerSettings) -> int:
    """A node's ranks divide its threads between them."""
    import torch

    return settings.threads or max(1, torch.get_num_threads() // settings.devices)


def claim_device(rank: int, settings: TrainerSettings) -> str:
    """Returns "cpu" or "cuda". A rank selects its own GPU first, or all would also take memory on the first one."""
    import torch

    from pipeline.learn.devices import choose_device

    local_rank = rank % settings.devices
    if (
        local_rank
        and settings.accelerator != "cpu"
        and torch.cuda.is_available()
        and local_rank < torch.cuda.device_count()
    ):
        torch.cuda.set_device(local_rank)
    return choose_device(settings).type


@contextmanager
def process_group(store: "TCPStore", rank: int, settings: TrainerSettings, device: str) -> Iterator["Ranks"]:
    """Torch's default process group, for the length of the block."""
    from torch import distributed

    from pipeline.learn.ranks import ProcessGroupRanks

    if ip_address(socket.gethostbyname(store.host)).is_loopback:  # left alone, both listen on an outside address
        for name in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ.setdefault(name, socket.if_indextoname(1))
    backend = "gloo" if device == "cpu" else "cpu:gloo,cuda:nccl"
    distributed.init_process_group(backend, timeout=JOIN, world_size=settings.ranks, rank=rank, store=store)
    try:
        yield ProcessGroupRanks(rank, settings.ranks)
    finally:
        distributed.destroy_process_group()


def is_lost_peer(error: RuntimeError) -> bool:
    """Whether another rank has gone. Gloo's errors have no class of their own, so its name is all there is."""
    from torch.distributed import DistError

    from pipeline.learn.local_ranks import PeerLost

    return isinstance(error, DistError | PeerLost) or "gloo" in str(error)
