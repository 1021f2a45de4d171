"""The table of connectors, by the keyword that names their kind of location in a spec."""

from collections.abc import Mapping
from typing import Any

from threeway.sources.connectors.files import FileConnector
from threeway.sources.connectors.protocol import Connector
from threeway.sources.connectors.tables import TableConnector
from threeway_core.model.sources import File, Table

CONNECTORS: Mapping[str, Connector[Any]] = {
    File.keyword: FileConnector(),
    Table.keyword: TableConnector(),
}
