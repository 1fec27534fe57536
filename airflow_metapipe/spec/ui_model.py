"""`ui-model.json`: blocks on a canvas. The editor's forms are generated from these models.

Keywords for the forms: `x-column` marks the name of a column of the block's input (`x-input` says
of which, where not the first), `x-sql` an SQL expression, `x-table` a table's id, and `x-inputs`
the least and the most inputs that a block takes.
"""

from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, ConfigDict, Field, RootModel

from airflow_metapipe.spec.base import ColumnName, Invalid, Spec, TableId
from airflow_metapipe.spec.names import name_fault, to_id


def _table_name(name: str) -> str:
    if fault := name_fault(to_id(name)):
        raise Invalid(*fault)
    return to_id(name)


def _about(title: str, description: str, default: Any = ..., **limits: Any) -> Any:
    return Field(default, title=title, description=description, **limits)


Column = Annotated[ColumnName, Field(json_schema_extra={"x-column": True})]
RightColumn = Annotated[ColumnName, Field(json_schema_extra={"x-column": True, "x-input": 1})]
Expression = Annotated[str, Field(min_length=1, json_schema_extra={"x-sql": True})]
Value = str | bool | int | float
ValueType = Literal["string", "integer", "decimal", "float", "boolean", "date", "timestamp"]
TimeUnit = Literal["year", "quarter", "month", "week", "day", "hour", "minute", "second"]
Summary = Literal["count", "count_distinct", "sum", "average", "median", "min", "max", "list"]
Operator = Literal[
    "equals", "not_equals", "greater_than", "at_least", "less_than", "at_most", "one_of", "none_of",
    "contains", "not_contains", "starts_with", "ends_with", "is_empty", "is_not_empty",
]  # fmt: skip
_FORMAT = "Such as %d/%m/%Y %H:%M. %Y year, %m month, %b Jan, %d day, %H hour, %M minute, %S second."


class Position(Spec):
    x: float = _about("X", "Pixels from the left.")
    y: float = _about("Y", "Pixels from the top.")


class Condition(Spec):
    """A test of one column. An empty cell (NULL) passes only the negative tests and `is_empty`."""

    column: Column = _about("Column", "The column to test.")
    operator: Operator = _about("Test", "How to compare it.", "equals")
    value: Value | None = _about("Value", "What to compare it with.", None)
    values: list[Value] = _about("Values", "The choices, for one_of and none_of.", [])


class Conditions(Spec):
    conditions: list[Condition] = _about("Conditions", "Tests of single columns.", [])
    match: Literal["all", "any"] = _about("Match", "How many of the conditions must hold.", "all")
    where: Expression | None = _about("SQL condition", "Must hold as well, such as amount > 0.", None)


class Order(Spec):
    column: Column = _about("Column", "The column to sort by. Empty cells come last.")
    descending: bool = _about("Descending", "The highest or latest first.", False)


def _count_inputs(schema: dict[str, Any], model: Any) -> None:
    schema["x-inputs"] = dict(zip(("min", "max"), model.takes, strict=True))


class Block(Spec):
    model_config = ConfigDict(json_schema_extra=_count_inputs)
    takes: ClassVar[tuple[int, int | None]] = (1, 1)

    id: str = _about("Id", "Names the block in this model.", min_length=1)
    inputs: list[str] = _about("Inputs", "The ids of the blocks that it reads.", [])
    position: Position | None = _about("Position", "Where it stands on the canvas.", None)
    note: str | None = _about("Note", "What it is for.", None)


class ColumnBlock(Block):
    column: Column = _about("Column", "The column to work on.")
    name: ColumnName | None = _about("New column", "Leave it out to change the column itself.", None)


def _type(name: str) -> Any:
    return _about("Type", f"The kind of block: {name}.")


class Input(Block, title="Input"):
    """Reads a table."""

    takes = (0, 0)
    type: Literal["input"] = _type("input")
    from_: TableId = _about("Table", "The table to read.", alias="from", json_schema_extra={"x-table": True})


class Output(Block, title="Output"):
    """Publishes the rows as a table of this model."""

    type: Literal["output"] = _type("output")
    table: Annotated[str, AfterValidator(_table_name)] = _about("Table", "The new table's name.")


class Rename(Spec):
    column: Column = _about("Column", "The column to rename.")
    name: ColumnName = _about("New name", "What to call it.")


class Convert(Spec):
    column: Column = _about("Column", "The column to convert.")
    to: ValueType = _about("To", "Its new type.")


class Fields(Block, title="Fields"):
    """Chooses, orders, renames and converts columns."""

    type: Literal["fields"] = _type("fields")
    keep: list[Column] = _about("Keep", "Only these columns, in this order. None means all.", [])
    remove: list[Column] = _about("Remove", "Columns to leave out.", [])
    rename: list[Rename] = _about("Rename", "Columns that get a new name.", [])
    convert: list[Convert] = _about("Convert", "Columns that get a new type.", [])


class Filter(Conditions, Block, title="Filter"):
    """Keeps the rows that meet conditions."""

    type: Literal["filter"] = _type("filter")


class Match(Spec):
    left: Column = _about("First input's column", "Must equal the second input's column.")
    right: RightColumn = _about("Second input's column", "Must equal the first input's column.")


class Taken(Spec):
    column: RightColumn = _about("Column", "A column of the second input.")
    name: ColumnName | None = _about("New name", "Leave it out to keep the name.", None)


class Join(Block, title="Join"):
    """Puts the matching rows of two inputs side by side."""

    takes = (2, 2)
    type: Literal["join"] = _type("join")
    how: Literal["left", "inner", "right", "full", "matched", "unmatched"] = _about(
        "Rows to keep",
        "left: all of the first input. inner: those that match. right: all of the second. full: all of "
        "both. matched, unmatched: the first input's rows with or without a match, and only its columns.",
        "left",
    )
    on: list[Match] = _about("Match on", "The columns that must be equal.", min_length=1)
    columns: list[Taken] = _about("Columns to add", "From the second input. None means all.", [])


class Union(Block, title="Union"):
    """Puts the rows of its inputs below each other, matching columns by name."""

    takes = (2, None)
    type: Literal["union"] = _type("union")
    distinct: bool = _about("Remove duplicates", "Keep one of each set of equal rows.", False)


class Measure(Spec):
    function: Summary = _about("Calculation", "What to work out for each group.")
    column: Column | None = _about("Column", "The column to sum up. Without one, count counts rows.", None)
    name: ColumnName | None = _about("New column", "By default such as sum_amount.", None)


class Aggregate(Block, title="Aggregate"):
    """Sums up each group of rows in one row."""

    type: Literal["aggregate"] = _type("aggregate")
    group_by: list[Column] = _about("Group by", "One row for each combination. None means one in all.", [])
    measures: list[Measure] = _about("Calculations", "The columns to work out.", [])


class Window(Block, title="Window"):
    """Adds a column that is worked out from other rows, such as a rank or a running sum."""

    type: Literal["window"] = _type("window")
    function: Literal[
        "row_number", "rank", "dense_rank", "previous", "next", "first", "last", "running_sum",
        "moving_average", "count", "sum", "average", "min", "max",
    ] = _about("Calculation", "What to work out. The last five cover the whole group.")  # fmt: skip
    column: Column | None = _about("Column", "The column that it reads. Ranks and count need none.", None)
    name: ColumnName = _about("New column", "The result's name.")
    group_by: list[Column] = _about("Within each", "Start anew for each combination of these.", [])
    order_by: list[Order] = _about("Order", "The order of the rows in a group.", [])
    rows: int = _about("Rows", "How far previous and next look, or a moving average's length.", 1, ge=1)


class Formula(Block, title="Formula"):
    """Works out a column from an SQL expression."""

    type: Literal["formula"] = _type("formula")
    name: ColumnName = _about("Column", "A new name, or that of a column in the formula, to change it.")
    expression: Expression = _about("Formula", "Such as price * quantity.")


class Choice(Conditions):
    then: Value = _about("Then", "The value where the conditions hold.")


class Case(Block, title="Case"):
    """Gives each row the value of the first case that it meets."""

    type: Literal["case"] = _type("case")
    name: ColumnName = _about("Column", "A new name, or that of a tested column, to change it.")
    cases: list[Choice] = _about("Cases", "Tried from the top.", min_length=1)
    otherwise: Value | None = _about("Otherwise", "The value where no case holds.", None)


class Replacement(Spec):
    find: Value = _about("Find", "The value or text to look for.")
    with_: Value | None = _about("Replace with", "Leave it out to remove it.", None, alias="with")


class Replace(ColumnBlock, title="Replace"):
    """Replaces values, or parts of a text."""

    type: Literal["replace"] = _type("replace")
    match: Literal["value", "text", "regex"] = _about(
        "Match", "The whole value, any part of a text, or a regular expression.", "value"
    )
    replacements: list[Replacement] = _about("Replacements", "What becomes what.", min_length=1)


class Coalesce(Block, title="Coalesce"):
    """Takes the first of several columns that isn't empty."""

    type: Literal["coalesce"] = _type("coalesce")
    columns: list[Column] = _about("Columns", "Tried in this order.", min_length=1)
    name: ColumnName = _about("Column", "A new name, or one of the columns, to change it.")
    otherwise: Value | None = _about("Otherwise", "The value where all are empty.", None)


class Fill(ColumnBlock, title="Fill"):
    """Fills a column's empty cells."""

    type: Literal["fill"] = _type("fill")
    method: Literal["value", "previous", "next", "average"] = _about(
        "Fill with", "A fixed value, the nearest one before or after, or the group's average.", "value"
    )
    value: Value | None = _about("Value", "The fixed value.", None)
    group_by: list[Column] = _about("Within each", "Take values only from rows that share these.", [])
    order_by: list[Order] = _about("Order", "What previous and next refer to.", [])


class Bin(ColumnBlock, title="Bin"):
    """Sorts numbers into ranges."""

    type: Literal["bin"] = _type("bin")
    edges: list[int | float] = _about("Edges", "Rising numbers. Each starts a new range.", min_length=1)
    labels: list[str] = _about("Labels", "One more than there are edges. By default such as 10 to 20.", [])


class Sort(Block, title="Sort"):
    """Sorts rows, and may keep only the first ones."""

    type: Literal["sort"] = _type("sort")
    order_by: list[Order] = _about("Order", "The columns to sort by.", min_length=1)
    limit: int | None = _about("Keep the first", "A number of rows. Leave it out for all.", None, ge=0)


class RemoveDuplicates(Block, title="Remove duplicates"):
    """Keeps one of each set of equal rows."""

    type: Literal["remove_duplicates"] = _type("remove_duplicates")
    columns: list[Column] = _about("Compare", "Rows are equal when these are. None means all.", [])
    order_by: list[Order] = _about("Keep the first by", "Tells which of the equal rows stays.", [])


class Heading(Spec):
    value: Value = _about("Value", "A value of the column.")
    name: ColumnName | None = _about("New column", "By default the value itself.", None)


class Pivot(Block, title="Pivot"):
    """Turns the values of a column into columns."""

    type: Literal["pivot"] = _type("pivot")
    group_by: list[Column] = _about("Rows", "One row for each combination of these.", [])
    column: Column = _about("Columns from", "The column whose values become columns.")
    headings: list[Heading] = _about("Values", "Each becomes a column. Others are left out.", min_length=1)
    function: Summary = _about("Calculation", "What to work out for each cell.", "sum")
    of: Column | None = _about("Of", "The column to sum up. Without one, count counts rows.", None)


class Unpivot(Block, title="Unpivot"):
    """Turns columns into rows."""

    type: Literal["unpivot"] = _type("unpivot")
    columns: list[Column] = _about("Columns", "Each gives one row.", min_length=1)
    name_column: ColumnName = _about("Column of names", "Holds the former column's name.", "name")
    value_column: ColumnName = _about("Column of values", "Holds its value.", "value")
    to: ValueType | None = _about("Convert to", "For columns whose types differ.", None)
    keep_empty: bool = _about("Keep empty cells", "Give a row for an empty cell too.", False)


class JsonField(Spec):
    path: str = _about("Path", "Such as address.city or items[0].sku.", min_length=1)
    name: ColumnName | None = _about("New column", "By default such as address_city.", None)
    to: ValueType = _about("Type", "The new column's type.", "string")


class JsonExtract(Block, title="JSON extraction"):
    """Takes values out of a JSON column."""

    type: Literal["json_extract"] = _type("json_extract")
    column: Column = _about("Column", "A column of JSON, or of text that holds JSON.")
    fields: list[JsonField] = _about("Fields", "Each becomes a column.", min_length=1)


class TextExtract(ColumnBlock, title="Text extraction"):
    """Takes a part of a text. Where there is none, the cell is empty."""

    type: Literal["text_extract"] = _type("text_extract")
    method: Literal["first", "last", "before", "after", "part", "regex"] = _about(
        "Take", "The first or last characters, what is before, after or between separators, or a match."
    )
    text: str | None = _about("Separator or pattern", "Of a pattern with (…), that part is taken.", None)
    number: int = _about("Number", "How many characters, or which part.", 1, ge=1)


class DateParse(ColumnBlock, title="Parse date"):
    """Reads a text as a date or a timestamp."""

    type: Literal["date_parse"] = _type("date_parse")
    format: str = _about("Format", _FORMAT, min_length=1)
    to: Literal["date", "timestamp"] = _about("Result", "With or without the time of day.", "date")


class DateFormat(ColumnBlock, title="Format date"):
    """Writes a date or a timestamp as text."""

    type: Literal["date_format"] = _type("date_format")
    format: str = _about("Format", _FORMAT, min_length=1)


class DateShift(ColumnBlock, title="Shift date"):
    """Moves a date or a timestamp."""

    type: Literal["date_shift"] = _type("date_shift")
    amount: int = _about("By", "Negative to go back.")
    unit: TimeUnit = _about("Unit", "What the number counts.", "day")
    date_only: bool = _about("Date only", "Give a date, with no time of day.", False)


class DateDifference(Block, title="Date difference"):
    """Counts the time from one column to another."""

    type: Literal["date_difference"] = _type("date_difference")
    start: Column = _about("From", "The earlier date or timestamp.")
    end: Column = _about("To", "The later one.")
    unit: TimeUnit = _about("Unit", "Days and longer go by the calendar, the rest by the clock.", "day")
    name: ColumnName = _about("New column", "The result's name.")


AnyBlock = Annotated[
    Input | Output | Fields | Filter | Join | Union | Aggregate | Window | Formula | Case | Replace
    | Coalesce | Fill | Bin | Sort | RemoveDuplicates | Pivot | Unpivot | JsonExtract | TextExtract
    | DateParse | DateFormat | DateShift | DateDifference,
    Field(discriminator="type"),
]  # fmt: skip


class OneBlock(RootModel[AnyBlock]):
    model_config = ConfigDict(defer_build=True)


class UiModel(Spec):
    """A model that is drawn as blocks."""

    blocks: list[AnyBlock] = _about("Blocks", "Each output becomes a table.", [])


class UncheckedBlocks(Spec):
    """The file around its blocks. They are checked one by one, so that a mistake in one spares the rest."""

    blocks: list[Any] = Field([])
