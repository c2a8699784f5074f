"""`maskwright ui` and `maskwright sync`."""

import os
import sys
from contextlib import suppress

from pipeline.commands.arguments import require_none_left, take_integer
from pipeline.console import say
from pipeline.errors import InputError
from pipeline.settings import require
from pipeline.tracking import local_database, tracking_uri
from pipeline.tracking.causes import cause_of
from pipeline.tracking.spool import deliver_abandoned
from pipeline.tracking.store import Store


def ui(arguments: list[str]) -> None:
    port, uri = take_integer(arguments, "port", 5000, 2**16), tracking_uri()
    require_none_left(arguments)
    if uri.startswith(("http://", "https://")):
        return say("MLFLOW_TRACKING_URI names a server, which serves its own UI: open that address.")
    database = local_database(uri)
    require(database is None or database.is_file(), f"there are no runs yet: {database} does not exist")
    with suppress(InputError):
        sync([])
    say(f"MLflow's UI will be at http://127.0.0.1:{port}. Ctrl-C stops it.")
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    options = ["--backend-store-uri", uri, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *options])


def sync(arguments: list[str]) -> None:
    require_none_left(arguments)
    try:
        count = deliver_abandoned(Store())
    except Exception as error:
        raise InputError(f"cannot write to the MLflow store (see MLFLOW_TRACKING_URI): {cause_of(error)}") from error
    say(f"Runs brought up to date in MLflow: {count}.")
