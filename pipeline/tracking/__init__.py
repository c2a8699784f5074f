"""MLflow: a parent run for each pipeline run, and a child for each stage.

Everything is written to a spool on disk first and delivered from there, so neither a kill nor a lost server loses it.
"""

from pipeline.tracking.runs import RunLog, Tracker, git_tags, open_tracker
from pipeline.tracking.store import local_database, tracking_uri

__all__ = ["RunLog", "Tracker", "git_tags", "local_database", "open_tracker", "tracking_uri"]
