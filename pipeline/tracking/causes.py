"""Why MLflow failed, in a line."""

import socket
from collections.abc import Iterator

_PACKAGES = {
    "boto3": "boto3",
    "botocore": "boto3",
    "google": "google-cloud-storage",
    "azure": "azure-storage-blob azure-identity",
    "psycopg": '"psycopg[binary]"',
    "psycopg2": "psycopg2-binary",
    "MySQLdb": "mysqlclient",
    "pymysql": "pymysql",
    "pyodbc": "pyodbc",
    "paramiko": "paramiko pysftp",
    "pysftp": "paramiko pysftp",
}
"""What to install for a module that MLflow imports only when a database or an artifact store needs it."""
_NO_ARTIFACT_PLUGIN = "Could not find a registered artifact repository"


def cause_of(error: Exception) -> str:
    """Without the SQL that a database's error quotes, or the page that a proxy sends."""
    for link in _chain(error):
        if isinstance(link, ImportError) and link.name:
            package = _PACKAGES.get(link.name.partition(".")[0])
            remedy = f"pip install {package}" if package else "install the package that has it"
            return f"MLflow needs the module {link.name} for this store, and cannot import it: {remedy}"
    text = " ".join(str(error).partition("[SQL:")[0].split())
    if text.startswith(_NO_ARTIFACT_PLUGIN):
        return f"{text.partition(' Currently')[0][:300]} Install the MLflow plug-in for that kind of address"
    return text[:300]


def is_out_of_reach(error: Exception) -> bool:
    """Whether the network is to blame."""
    return any(isinstance(link, ConnectionError | TimeoutError | socket.gaierror) for link in _chain(error))


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """MLflow wraps most errors in one of its own."""
    seen = []
    while error is not None and error not in seen:
        seen.append(error)
        yield error
        error = error.__cause__ or error.__context__
