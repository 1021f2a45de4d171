"""Where rows come from and go to, as a spec states it. Reading them is not this package's job."""

import codecs
import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Annotated, ClassVar, Literal, Self

from pydantic import ConfigDict, Field, SerializeAsAny, field_validator, model_validator

from threeway_core.model.kinds import Added, Kind, Secret, table_of
from threeway_core.model.since import Since
from threeway_core.secrets import USE_ENV, password_spans
from threeway_core.sql.selects import parse_select
from threeway_core.values import fold

_Name = Annotated[str, Field(min_length=1, pattern=r"^[^\x00]*$")]

RUN, DATE = "{run}", "{date}"  # in an output's name
NOTES_TABLE = "threeway_outputs"  # beside the tables of `sql` outputs
_TABLE_NAME = re.compile(r"([^\W\d]\w*\.)?[^\W\d](\w|\{run\}|\{date\})*")


class Env(Kind):
    """`env(name)`: an environment variable. A policy holds only its name, never its value."""

    keyword = "env"
    positional = ("name",)

    name: str

    @field_validator("name")
    @classmethod
    def _is_a_name(cls, name: str) -> str:
        if not (name.isascii() and name.isidentifier()):
            raise ValueError('it should be the name of a variable, such as "LOANS_DB"')
        return name

    def __str__(self) -> str:
        return f"${self.name}"


class Source(Kind):
    """A kind that rows are read from, with the options that every source has."""

    nulls: tuple[str, ...] | None = None  # unlike None, `[]` says that NA and NULL are text
    on_error: Literal["fail", "hold"] = "fail"


class Location(Source):
    """A source that a connector reaches, and that its positional arguments name."""

    appends: ClassVar[bool] = False  # as an output, it can take rows beside those that it has

    @property
    def label(self) -> str:
        """Its name in messages and in the ledger, which holds no secret."""
        return ":".join(str(getattr(self, name)) for name in self.positional)

    def mentions(self, placeholder: str) -> bool:
        """Whether its name has `RUN` or `DATE` in it."""
        return placeholder in self.label

    def filled(self, values: Mapping[str, str]) -> Self:
        """The same, with a value in place of each placeholder."""
        texts = {name: text for name in self.positional if type(text := getattr(self, name)) is str}
        for placeholder, value in values.items():
            texts = {name: text.replace(placeholder, value) for name, text in texts.items()}
        return self.model_copy(update=texts)


def is_object_url(path: str) -> bool:
    """Whether a path is in an object store, as `s3://bucket/key` is."""
    return path[:5].lower() in ("s3://", "gs://")


def url_problem(url: str) -> str | None:
    """What is wrong with an object's URL, in words that quote none of it."""
    bucket, _, key = url[5:].partition("/")
    if re.search("[:@]", bucket) or re.search("(?i)[?&](x-amz-|x-goog-|signature=)", key):
        return "a URL takes no credentials, as they come from the environment"
    if not re.fullmatch(r"\w[\w.-]*", bucket, re.ASCII):
        return "the bucket's name should be written out, in letters, digits, dots and dashes"
    if re.search(r"(?i)\?(versionid|generation)=", key):  # the libraries would cut the key there
        return "a URL takes no version, as only an object's latest is read or written"
    if not key or key.endswith("/"):
        return "it should name an object or a glob, such as `loans/*.parquet`, and not a folder"
    return None


class File(Location):
    """`file(path)`: a data file, with options for how to read it."""

    keyword = "file"
    positional = ("path",)

    path: _Name
    encoding: str | None = None
    delimiter: Annotated[str, Field(pattern=r'^[^"\r\n]$')] | None = None
    decimal: Literal[".", ","] | None = None
    header_row: Annotated[int, Field(ge=1)] | None = None
    footer_rows: Annotated[int, Field(ge=0)] | None = None
    sheet: str | None = None
    columns: Annotated[tuple[_Name, ...] | None, Field(min_length=1), Added()] = None

    @model_validator(mode="after")
    def _has_one_header(self) -> Self:
        if self.columns and self.header_row:
            raise ValueError("`columns` is for a file with no header, so leave out `header_row`")
        if self.columns and len(set(map(fold, self.columns))) < len(self.columns):
            raise ValueError("`columns` has a name twice")
        return self

    @field_validator("encoding")
    @classmethod
    def _is_known(cls, encoding: str | None) -> str | None:
        try:
            "".encode(codecs.lookup(encoding or "utf-8").name)
        except LookupError:
            raise ValueError('it should name an encoding, such as "cp1252" or "gbk"') from None
        return encoding

    @field_validator("delimiter", mode="before")
    @classmethod
    def _spell_tab(cls, delimiter: object) -> object:
        return "\t" if delimiter in (r"\t", "tab") else delimiter


class Table(Location):
    """`table(path, name)`: a table in a database file."""

    keyword = "table"
    positional = ("path", "name")

    path: _Name
    name: _Name


class Decisions(Source):
    """`decisions(path)`: the current decisions of another spec, given its file or its ledger."""

    keyword = "decisions"
    positional = ("path",)

    path: _Name
    profile: _Name | None = None  # of that spec. The reader's own profile fills it in.

    @field_validator("path")
    @classmethod
    def _is_a_spec_or_a_ledger(cls, path: str) -> str:
        if not path.endswith((".3wd", ".duckdb")):
            raise ValueError("it should name a spec, which ends in .3wd, or a ledger, in .duckdb")
        return path


class Sql(Location):
    """`sql(database, query)`: a SELECT in a database's own dialect, or one of its tables."""

    keyword = "sql"
    positional = ("database", "query")
    appends = True

    database: Annotated[Env | _Name, Secret()]
    query: _Name
    overlap: timedelta | float | None = None  # by which `$since` is set back

    @field_validator("database", mode="before")
    @classmethod
    def _has_no_password(cls, database: object) -> object:
        if not database or not isinstance(database, Env | str | dict):
            raise ValueError('it should be env("NAME"), or an address in quotes')
        if isinstance(database, str) and password_spans(database.replace('"', "_")):
            raise ValueError(f"it holds a password; {USE_ENV}")
        return database

    @field_validator("query")
    @classmethod
    def _has_a_plain_since(cls, query: str) -> str:
        Since.of(query)
        return query.strip()

    @field_validator("overlap", mode="before")
    @classmethod
    def _is_a_distance(cls, overlap: object) -> object:
        if not isinstance(overlap, timedelta | float):
            raise ValueError("it should be a number, or a duration such as 2 days")
        if (overlap.total_seconds() if isinstance(overlap, timedelta) else overlap) < 0:
            raise ValueError("it cannot be negative")
        return overlap

    @model_validator(mode="after")
    def _overlaps_something(self) -> Self:
        if self.overlap is not None and not self.since:
            raise ValueError("it has an `overlap`, but its query has no `$since`")
        return self

    @property
    def since(self) -> Since | None:
        """The query's comparison with `$since`, if it has one."""
        return Since.of(self.query)

    @property
    def is_table(self) -> bool:
        """Whether `query` is only the name of a table."""
        return bool(_TABLE_NAME.fullmatch(self.query))

    @property
    def label(self) -> str:
        return f"{self.database}:{self.query}" if self.is_table else str(self.database)

    def mentions(self, placeholder: str) -> bool:
        return placeholder in self.query

    def select(self, since: str | None = None) -> str:
        """The SELECT to run, with this SQL for `$since`. With none, it gives every row."""
        query = self.since.bound(since) if self.since else self.query
        return f"SELECT * FROM {query}" if self.is_table else query.rstrip("; \t\r\n")


class Select(Source):
    """`query(sql)`: one SELECT. Each argument beyond the options names a source that it reads."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[str, SerializeAsAny[Source]] = Field(init=False)

    keyword = "query"
    positional = ("sql",)

    sql: _Name

    @property
    def inputs(self) -> dict[str, Source]:
        """The sources that the SELECT may read, by the name that it knows them by."""
        return self.__pydantic_extra__

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if any(source.on_error == "hold" for source in self.inputs.values()):
            raise ValueError("its sources cannot have `on_error`, as their rows are not items")
        parse_select(self.sql, self.inputs)
        return self


def within(name: str, source: Source) -> Iterator[tuple[str, Source]]:
    """A source under its name, then every source that it reads."""
    yield name, source
    if isinstance(source, Select):
        for inner in source.inputs.items():
            yield from within(*inner)


SOURCES = table_of(File, Table, Sql, Select, Decisions)
DESTINATIONS = table_of(File, Table, Sql)
OUTPUT_ENDINGS = (".csv", ".tsv", ".parquet", ".jsonl", ".ndjson", ".json", ".xlsx")
