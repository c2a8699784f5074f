"""`maskwright ui`."""

import os
import sys

from pipeline.commands.arguments import require_none_left, take_integer
from pipeline.console import say
from pipeline.settings import require
from pipeline.tracking import local_database, tracking_uri


def ui(arguments: list[str]) -> None:
    port, uri = take_integer(arguments, "port", 5000, 2**16), tracking_uri()
    require_none_left(arguments)
    if uri.startswith(("http://", "https://")):
        return say("MLFLOW_TRACKING_URI names a server, which serves its own UI: open that address.")
    database = local_database(uri)
    require(database is None or database.is_file(), f"there are no runs yet: {database} does not exist")
    say(f"MLflow's UI will be at http://127.0.0.1:{port}. Ctrl-C stops it.")
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    options = ["--backend-store-uri", uri, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *options])
