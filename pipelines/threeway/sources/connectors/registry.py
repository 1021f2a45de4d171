"""The table of connectors, by the keyword that names their kind of location in a spec."""

from collections.abc import Mapping
from typing import Any

from threeway.sources.connectors.files import FileConnector
from threeway.sources.connectors.protocol import Connector, RemoteConnector
from threeway.sources.connectors.tables import TableConnector
from threeway_core.model.sources import File, Location, Table

CONNECTORS: Mapping[str, Connector[Any]] = {
    File.keyword: FileConnector(),
    Table.keyword: TableConnector(),
}


def connector_for(location: Location) -> Connector[Any]:
    """The connector that reaches a location."""
    return CONNECTORS[location.keyword]


def is_remote(location: Location) -> bool:
    """Whether only its connector can make sense of a location, which is then no local path."""
    return isinstance(connector_for(location), RemoteConnector)
