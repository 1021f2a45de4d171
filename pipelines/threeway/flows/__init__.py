"""Runs as Prefect flows and deployments. No other package imports Prefect."""

import os

# Prefect reads these as it is imported.
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")
os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "120")
os.environ.setdefault("PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL", "1")

# A proxy cannot reach a server on this machine, and should not see the calls that are meant for it.
_direct = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
if _direct != "*" and any(name.lower().endswith("_proxy") for name in os.environ):
    _hosts = dict.fromkeys([*_direct.split(","), "127.0.0.1", "localhost"])
    os.environ["no_proxy"] = ",".join(filter(None, _hosts))
