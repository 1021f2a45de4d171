"""The table of connectors, by the keyword that names their kind of location in a spec."""

from collections.abc import Mapping
from typing import Any

from threeway.sources.connectors.files import FileConnector
from threeway.sources.connectors.objects import ObjectConnector
from threeway.sources.connectors.protocol import Connector, RemoteConnector
from threeway.sources.connectors.tables import TableConnector
from threeway.sources.databases.connector import SqlConnector
from threeway_core.model.sources import File, Location, Sql, Table, is_object_url

CONNECTORS: Mapping[str, Connector[Any]] = {
    File.keyword: FileConnector(),
    Table.keyword: TableConnector(),
    Sql.keyword: SqlConnector(),
}
OBJECTS = ObjectConnector()  # for a `file` whose path is the URL of a bucket


def connector_for(location: Location) -> Connector[Any]:
    """The connector that reaches a location."""
    is_object = isinstance(location, File) and is_object_url(location.path)
    return OBJECTS if is_object else CONNECTORS[location.keyword]


def is_remote(location: Location) -> bool:
    """Whether only its connector can make sense of a location, which is then no local path."""
    return isinstance(connector_for(location), RemoteConnector)
