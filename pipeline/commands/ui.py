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
from pipeline.tracking.views import UI_PORT, save_view, ui_address


def ui(arguments: list[str]) -> None:
    """Print a link to each experiment's runs, and serve the UI unless a tracking server does."""
    port = take_integer(arguments, "port", UI_PORT, 2**16)
    require_none_left(arguments)
    uri = tracking_uri()
    database = local_database(uri)
    require(database is None or database.is_file(), f"there are no runs yet: {database} does not exist")
    store = Store()
    if store.is_server:
        say("MLFLOW_TRACKING_URI names a server, which serves its own UI: open that address.")
    else:
        say(f"MLflow's UI will be at {ui_address(uri, port)}. Ctrl-C stops it.")
    with suppress(Exception):  # the UI itself says what is wrong with a store
        deliver_abandoned(store)
        for experiment in store.client.search_experiments():
            if store.client.search_runs([experiment.experiment_id], "tags.run_key != ''", max_results=1):
                say(f"{experiment.name}: {ui_address(uri, port)}{save_view(store, experiment.experiment_id)}")
    if store.is_server:
        return
    os.environ.setdefault("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    options = ["--backend-store-uri", uri, "--host", "127.0.0.1", "--port", str(port), "--workers", "1"]
    os.execv(sys.executable, [sys.executable, "-m", "mlflow", "server", *options])


def sync(arguments: list[str]) -> None:
    """Deliver what earlier processes left in the spool."""
    require_none_left(arguments)
    try:
        count = deliver_abandoned(Store())
    except Exception as error:
        raise InputError(f"cannot write to the MLflow store (see MLFLOW_TRACKING_URI): {cause_of(error)}") from error
    say(f"Runs brought up to date in MLflow: {count}.")
