"""Follows an outline from its tables to its output."""

from collections.abc import Mapping, Sequence

from msgspec import Struct
from msgspec.structs import replace

from airflow_metapipe.sql.columns import relations
from airflow_metapipe.sql.columns.findings import Findings
from airflow_metapipe.sql.columns.relations import NOTHING, Field, Gap, Origins, Relation
from airflow_metapipe.sql.columns.scope import Scope, Visible
from airflow_metapipe.sql.columns.shapes import (
    Combined,
    Item,
    Joined,
    Name,
    Query,
    Select,
    Source,
    Star,
    Table,
    Value,
    With,
)

# Each round carries a recursive CTE's lineage one column further.
_MAX_ROUNDS = 8


class _Cte(Struct):
    columns: Relation
    findings: Findings
    is_read: bool = False


_Ctes = dict[str, _Cte]


class Tracer:
    def __init__(self, known: Mapping[str, Sequence[str] | None], using_goes_first: bool) -> None:
        self._known, self._using_goes_first = known, using_goes_first
        self.findings = Findings()

    def query(self, query: Query, outer: Scope | None, ctes: _Ctes) -> Relation:
        if isinstance(query, Select):
            return self._select(query, outer, ctes)
        if isinstance(query, Combined):
            branches = [self.query(branch, outer, ctes) for branch in query.branches]
            if query.how == "except":
                branches[1:] = [[]]
            return relations.by_name(branches) if query.how == "by_name" else relations.by_position(branches)
        return self.query(query.query, outer, self._define(query, outer, dict(ctes)))

    def _define(self, clause: With, outer: Scope | None, ctes: _Ctes) -> _Ctes:
        around = self.findings
        if clause.is_recursive:
            ctes |= {cte.name: _Cte([Gap()], Findings()) for cte in clause.ctes}
        for cte in clause.ctes:
            for _ in range(_MAX_ROUNDS):
                before = ctes.get(cte.name)
                self.findings = Findings()
                columns = relations.as_source(self.query(cte.query, outer, ctes), None, cte.columns)
                ctes[cte.name] = _Cte(columns, self.findings)
                if not (clause.is_recursive and before and before.is_read and before.columns != columns):
                    break
        self.findings = around
        return ctes

    def _select(self, select: Select, outer: Scope | None, ctes: _Ctes) -> Relation:
        scope = Scope(outer)
        scope.columns = self._from(select.sources, scope, ctes)
        output: Relation = []
        for item in select.items:
            if isinstance(item, Item):
                output.append(field := self._item(item, scope, ctes))
                if item.is_aliased and item.name:
                    scope.aliases[item.name] = field
            elif isinstance(item, Star):
                output += self._star(item, scope, ctes)
                for _, name in item.rename:
                    scope.aliases[name] = relations.named(output, name) or Field(name)
            else:
                output.append(Gap(sources=self._value(item.value, scope, ctes)))
        if select.where:
            self._value(select.where, scope, ctes)
        if select.later:
            scope.output = output
            self._value(select.later, scope, ctes)
        return output

    def _item(self, item: Item, scope: Scope, ctes: _Ctes) -> Field:
        if item.is_plain:
            field = self.findings.look_up(item.value.names[0], scope)
            return Field(item.name, field.sources, NOTHING, field.type)
        return Field(item.name, self._value(item.value, scope, ctes), NOTHING, item.type)

    def _value(self, value: Value, scope: Scope, ctes: _Ctes) -> Origins:
        sources = NOTHING.union(*[self.findings.look_up(name, scope).sources for name in value.names])
        for query in value.queries:
            sources |= relations.all_sources(self.query(query, scope, ctes))
        return sources

    def _from(self, sources: list[Source], scope: Scope, ctes: _Ctes) -> Relation:
        """Adds the sources to the scope as they come, since each may read those before it."""
        visible = scope.columns
        before_comma: Relation = []
        left: Relation = []
        for source in sources:
            scope.columns = visible + before_comma + left
            right = self._source(source, scope, ctes)
            if source.on:
                scope.columns = visible + before_comma + left + right
                self._value(source.on, scope, ctes)
            if source.join == "comma":
                before_comma, left = before_comma + left, right
            elif source.using or source.is_natural:
                left = self._join_by_names(left, right, source)
            elif source.join != "filter":
                left = left + right
        return before_comma + left

    def _source(self, source: Source, scope: Scope, ctes: _Ctes) -> Relation:
        rows, table = source.rows, None
        columns: Relation
        if isinstance(rows, Joined):
            columns = self._from(rows.sources, scope, ctes)
            if not source.alias:
                return columns
        elif not isinstance(rows, Table):
            columns = self.query(rows, scope, ctes)
        elif cte := ctes.get(rows.name):
            cte.is_read, columns = True, cte.columns
            self.findings.of_ctes.append(cte.findings)
        elif (names := self._known.get(table := rows.name)) is None:
            columns = [Gap(table if "." in table else None)]
        else:
            columns = [Field(name, origin := frozenset({(table, name)}), origin) for name in names]
        columns = relations.as_source(columns, source.alias, source.columns)
        scope.sources.append(Visible(source.alias, table, columns))
        return columns

    def _join_by_names(self, left: Relation, right: Relation, source: Source) -> Relation:
        shared: dict[str, Field] = {}
        if source.is_natural:
            common = set(relations.names_in(right))
            for name in filter(common.__contains__, relations.names_in(left)):
                sides = (relations.named(side, name) or Field(name) for side in (left, right))
                shared[name] = _shared_column(name, source.join, *sides)
        for key in source.using:
            sides = (self.findings.look_up(key, Scope(columns=side)) for side in (left, right))
            shared[key.parts[-1]] = _shared_column(key.parts[-1], source.join, *sides)
        if source.join == "filter":
            return left
        right = relations.without(right, shared)
        joined: Relation
        if self._using_goes_first:
            joined = [*shared.values(), *relations.without(left, shared)]
        else:
            joined = left
            for name, field in shared.items():
                joined = relations.changed(joined, (name,), field)
        is_vague = source.is_natural and any(relations.places_for(side, "") for side in (left, right))
        return [Gap(), *joined, *right] if is_vague else [*joined, *right]

    def _star(self, star: Star, scope: Scope, ctes: _Ctes) -> Relation:
        columns = scope.columns
        if star.qualifier:
            sources = scope.called(star.qualifier.parts)
            if len(sources) != 1:
                struct = replace(star.qualifier, is_column=False)
                return [Gap(sources=self.findings.look_up(struct, scope).sources)]
            columns = sources[0].columns
        if not (star.exclude or star.replace or star.rename):
            return columns
        own = Scope(None, scope.sources, columns)
        changes: list[tuple[Name, Field | None]] = [(name, None) for name in star.exclude]
        changes += [(name, self._item(item, scope, ctes)) for name, item in star.replace]
        for name in (name for name, _ in changes):
            self.findings.look_up(name, own)
        changes += [(name, replace(self.findings.look_up(name, own), name=new)) for name, new in star.rename]
        # Renames happen at once, so one may give the name that another takes away.
        if {new_name for _, new_name in star.rename} & {name.parts[-1] for name, _ in star.rename}:
            return [Gap()]
        for name, field in changes:
            columns = relations.changed(columns, name.parts, field)
        return columns


def _shared_column(name: str, join: str, left: Field, right: Field) -> Field:
    sides = {"right": [right], "full": [left, right]}.get(join, [left])
    type_ = left.type if left.type == right.type else None
    return Field(name, relations.all_sources(sides), left.unnamed_uses | right.unnamed_uses, type_)
