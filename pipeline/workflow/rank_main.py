"""The program of every rank but the first. `launcher.py` starts it."""

import json
import os
import signal
import sys
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from pipeline.console import guarded
from pipeline.interrupts import terminable
from pipeline.project import code_digest, prepare_process
from pipeline.settings import require
from pipeline.workflow.launcher import (
    DISMISSED,
    JOIN,
    PLAN,
    RankLost,
    claim_device,
    faults_posted,
    is_lost_peer,
    process_group,
)


def _assist(address: str, port: int, rank: int, patience: timedelta) -> None:
    from torch.distributed import DistError, TCPStore

    from pipeline.config import Config
    from pipeline.learn.local_ranks import join
    from pipeline.parsing import parse
    from pipeline.workflow.job import Job
    from pipeline.workflow.train_stage import assist

    try:
        store = TCPStore(address, port, timeout=patience)
    except DistError:
        raise RankLost(f"rank {rank} found nobody at {address}:{port}") from None
    try:
        store.wait(["plan"], PLAN)
        given = json.loads(store.get("plan"))
        require(given["code"] == code_digest(), f"rank {rank} has another version of Maskwright than rank 0")
        job = Job(parse(Config, given["plan"]["config"]))
        device = claim_device(rank, job.config.trainer)
        require(
            device == given["device"],
            f"rank {rank} would train on {device}, and rank 0 on {given['device']}: set trainer.accelerator",
        )
        store.set_timeout(JOIN)
        with terminable(), ExitStack() as stack:
            ranks = given["host"] and stack.enter_context(join(Path(given["host"]), rank, job.config.trainer.ranks))
            store.add("ready", 1)  # a process group forms only once the first rank has seen this
            ranks = ranks or stack.enter_context(process_group(store, rank, job.config.trainer, device))
            stack.enter_context(faults_posted(store))
            assist(job, given["plan"], ranks)
    except RuntimeError as error:
        if not is_lost_peer(error):
            raise
        sys.exit(DISMISSED)


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the first rank answers Ctrl-C for all
    os.environ.setdefault("TORCH_CPP_LOG_LEVEL", "ERROR")  # or a lost connection prints a C++ stack
    prepare_process()
    host, *given = sys.argv[1:]
    sys.exit(guarded(lambda: _assist(host, int(given[0]), int(given[1]), timedelta(seconds=float(given[2])))))
