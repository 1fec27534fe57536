"""The columns of a table or a subquery, as far as they are known, and how SQL puts such lists together."""

from collections.abc import Iterable, Sequence

from msgspec import Struct
from msgspec.structs import replace

#: A table's id and one of its columns.
TableColumn = tuple[str, str]
Origins = frozenset[TableColumn]
NOTHING: Origins = frozenset()


class Field(Struct, gc=False):
    """One column. It has no name where the engine makes one up."""

    name: str | None
    sources: Origins = NOTHING
    #: The tables' columns that it is, having come through `*` only: to name it is to use them.
    unnamed_uses: Origins = NOTHING
    type: str | None = None
    #: The alias in FROM that it belongs to.
    owner: str | None = None


class Gap(Struct, gc=False):
    """Any number of columns with unknown names: those of `table` less `hidden`, or made from `sources`."""

    table: str | None = None
    hidden: frozenset[str] = frozenset()
    sources: Origins = NOTHING
    owner: str | None = None


Relation = list[Field | Gap]


def named(relation: Relation, name: str) -> Field | None:
    for entry in relation:
        if type(entry) is Field and entry.name == name:
            return entry
    return None


def places_for(relation: Relation, name: str) -> Relation:
    """The entries that may turn out to be, or to hold, a column of that name."""
    return [e for e in relation if (e.name is None if isinstance(e, Field) else name not in e.hidden)]


def taken_from(places: Relation, name: str) -> Field:
    """The column of that name, which must be in one of these places."""
    place = places[0]
    if len(places) > 1:
        return Field(name)
    if isinstance(place, Gap) and place.table:
        origin = frozenset({(place.table, name)})
        return Field(name, origin, origin)
    return Field(name, place.sources)


def names_in(relation: Relation) -> list[str]:
    return [entry.name for entry in relation if isinstance(entry, Field) and entry.name is not None]


def all_sources(relation: Iterable[Field | Gap]) -> Origins:
    return NOTHING.union(*[entry.sources for entry in relation])


def without(relation: Relation, names: Iterable[str]) -> Relation:
    gone = frozenset(names)
    return [
        replace(entry, hidden=entry.hidden | gone) if isinstance(entry, Gap) else entry
        for entry in relation
        if isinstance(entry, Gap) or entry.name not in gone
    ]


def changed(relation: Relation, parts: tuple[str, ...], new: Field | None) -> Relation:
    """With `new`, or with nothing, in place of the column that `id` or `orders.id` names."""
    name, owner = parts[-1], parts[-2] if len(parts) > 1 else None
    matches = [entry for entry in relation if isinstance(entry, Field) and entry.name == name]
    # Engines differ on one side of a column that USING shares, and on changing several at once.
    if (owner and any(match.owner is None for match in matches)) or (new and not owner and len(matches) > 1):
        return [Gap(), *without(relation, [name])]
    result: Relation = []
    for entry in relation:
        if owner and entry.owner != owner:
            result.append(entry)
        elif isinstance(entry, Gap):
            result.append(replace(entry, hidden=entry.hidden | {name}))
        elif entry.name != name:
            result.append(entry)
        elif new:
            result.append(new)
    if not matches and any(isinstance(entry, Field) and entry.name is None for entry in relation):
        result.insert(0, Gap())
    return [*result, new] if new and not matches and places_for(relation, name) else result


def as_source(relation: Relation, owner: str | None, new_names: Sequence[str]) -> Relation:
    """As FROM sees it, under `owner(new_names)`."""
    if any(isinstance(entry, Gap) for entry in relation[: len(new_names)]):
        placed = _placed(relation)
        relation = [*placed, *(Field(None) for _ in new_names[len(placed) :]), Gap()]
    result: Relation = []
    seen: set[str | None] = set()
    for at, entry in enumerate(relation):
        if isinstance(entry, Gap):
            result.append(Gap(entry.table, entry.hidden, entry.sources, owner))
            continue
        name = new_names[at] if at < len(new_names) else entry.name
        # DuckDB makes up a name for the second column of one name.
        name = None if name in seen else name
        result.append(Field(name, entry.sources, entry.unnamed_uses, entry.type, owner))
        seen.add(name)
    return result


def by_position(branches: list[Relation]) -> Relation:
    first, others = branches[0], [_placed(branch) for branch in branches[1:]]
    placed = _placed(first)
    return [
        *(
            merged([field, *(other[at] if at < len(other) else Field(None) for other in others)])
            for at, field in enumerate(placed)
        ),
        *(replace(e, type=None) if isinstance(e, Field) else e for e in first[len(placed) :]),
    ]


def by_name(branches: list[Relation]) -> Relation:
    groups: dict[str, list[Field]] = {}
    unknown: Relation = []
    for branch in branches:
        for entry in branch:
            if isinstance(entry, Field) and entry.name is not None:
                groups.setdefault(entry.name, []).append(entry)
            else:
                unknown.append(entry if isinstance(entry, Gap) else Gap())
    # Any one branch may lack the column, so none is certainly used.
    fields = [replace(merged(group), unnamed_uses=NOTHING) for group in groups.values()]
    return [*unknown, *(replace(field, type=None) if unknown else field for field in fields)]


def merged(fields: list[Field]) -> Field:
    first = fields[0]
    is_one_type = all(field.type == first.type for field in fields)
    return Field(first.name, all_sources(fields), first.unnamed_uses, first.type if is_one_type else None)


def _placed(relation: Relation) -> list[Field]:
    """The columns whose positions are certain."""
    fields = []
    for entry in relation:
        if isinstance(entry, Gap):
            break
        fields.append(entry)
    return fields
