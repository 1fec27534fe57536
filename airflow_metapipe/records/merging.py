"""Merges the sound raw blocks of each identity into one block."""

from sqlglot import exp

from airflow_metapipe.project.schemas import Point
from airflow_metapipe.quality.operand import Operand
from airflow_metapipe.records.arithmetic import exceeds, quotient, widened
from airflow_metapipe.records.blocks import FEED, OBSERVED_AT, VIOLATED, Blocks, Rule, Setting, Verdict
from airflow_metapipe.records.conversion import converted, digits
from airflow_metapipe.spec import schemas as spec
from airflow_metapipe.spec.tables import MAX_PRECISION
from airflow_metapipe.sql import build
from airflow_metapipe.sql.build import call, cast, column, literal, named
from airflow_metapipe.sql.patterns import fill

_PLACE = "_place"
#: A sort key, and whether its greatest value comes first.
_Order = list[tuple[exp.Expr, bool]]


class Merge:
    """Ask for all that the validators need, then for the blocks."""

    def __init__(self, setting: Setting, raw: exp.Select) -> None:
        self._setting, self._table = setting, setting.table
        self._is_postgres = setting.session.dialect == "postgres"
        self._places = range(len(self._table.settings.feeds))
        self._keys = [column(name) for name in self._table.identity]
        self._sound = raw.where(column(VIOLATED).not_())
        repeats = self._sound.select(literal(1), append=False).group_by(*self._keys, column(FEED))
        #: Whether some feed has two blocks of one identity. Without that, quicker aggregates do.
        self._has_repeats = bool(setting.session.fetch(repeats.having(build.count() > 1).limit(1)))
        self._inputs: list[exp.Expr] = []
        self._aggregates: dict[exp.Expr, str] = {}
        #: Where no value can be chosen, or the result doesn't fit the point's type.
        self.verdicts: list[Verdict] = []
        self._values = {
            name: self._merged(point)
            for name, point in self._table.points.items()
            if name not in self._table.identity
        }

    def is_broken(self, point: Point, rule: spec.MinimumFeeds | spec.FeedSpread) -> exp.Expr:
        feeds = self._aggregate(self._count_feeds(column(point.name)))
        if isinstance(rule, spec.MinimumFeeds):
            return feeds < rule.count
        least, most = (self._like(point, call(function, column(point.name))) for function in ("min", "max"))
        smaller = call("least", call("abs", widened(least)), call("abs", widened(most)))
        return exp.and_(feeds > 1, exceeds(least, most, rule.max, smaller))

    def blocks(self) -> Blocks:
        place = exp.case(column(FEED))
        for at, feed in enumerate(self._table.settings.feeds):
            place = place.when(literal(feed.label), literal(at))
        rows = self._sound.select(named(place, _PLACE), *self._inputs)
        aggregates = (named(aggregate.copy(), name) for aggregate, name in self._aggregates.items())
        groups = exp.select(*self._keys, *aggregates).from_(build.subquery(rows, "raw")).group_by(*self._keys)
        if self._table.settings.combine == "intersection":
            groups = groups.having(self._count_feeds(column(FEED)).eq(len(self._places)))
        blocks = Blocks(self._setting, groups, [*self._table.identity, *self._aggregates.values()])
        blocks.change(self._values)
        return blocks

    def _aggregate(self, aggregate: exp.Expr) -> exp.Column:
        return column(self._aggregates.setdefault(aggregate.copy(), f"_merged_{len(self._aggregates)}"))

    def _like(self, point: Point, aggregate: exp.Expr) -> Operand:
        return self._setting.value(point, self._aggregate(aggregate).name)

    def _count_feeds(self, value: exp.Expr) -> exp.Expr:
        if not self._has_repeats:
            return call("count", value)
        pattern = "@max(CASE WHEN :place = :at AND :value IS NOT NULL THEN 1 ELSE 0 END)"
        each = [fill(pattern, place=column(_PLACE), at=at, value=value) for at in self._places]
        return exp.paren(sum(each[1:], each[0]))

    def _merged(self, point: Point) -> exp.Expr:
        value, algorithm = self._setting.value(point), point.algorithm
        if algorithm in ("min", "max"):
            extreme = self._aggregate(call(algorithm, value.ordered()))
            return self._uncollated(extreme) if value.family == "string" else extreme
        if algorithm == "median":
            return self._median(value)
        if algorithm not in ("mean", "sum"):
            return self._chosen(point, value)
        total = self._like(point, call("sum", value.sql))
        if algorithm == "mean":
            return quotient(total, self._aggregate(call("count", value.sql)))
        if value.family == "float":
            return total.sql
        wide = "HUGEINT" if value.family == "integer" else f"DECIMAL({MAX_PRECISION},{digits(value.type)[1]})"
        total = self._setting.operand(total.sql, build.ANY_NUMERIC if self._is_postgres else wide)
        misfit = exp.and_(build.is_null(column(point.name)), build.not_null(total.sql))
        self.verdicts.append(Verdict(Rule(point.name, "consolidated", "type"), misfit, total.text()))
        return converted(total, point.type)

    def _median(self, value: Operand) -> exp.Expr:
        if self._is_postgres:
            values = self._aggregate(
                _of_present(_ordered("array_agg", value.sql, [(value.sql, False)]), value.sql)
            )
        else:
            values = self._aggregate(call("list_sort", call("list", value.sql)))
        count = self._aggregate(call("count", value.sql))
        low, high = (
            widened(self._setting.operand(_element(values, cast(fill(at, n=count), "INTEGER")), value.type))
            for at in ("@floor((:n + 1) * 0.5)", "@floor(:n * 0.5) + 1")
        )
        return quotient(self._setting.operand(exp.paren(low + high), value.type), literal(2))

    def _chosen(self, point: Point, value: Operand) -> exp.Expr:
        """One of the values, by the rank of its block."""
        # PostgreSQL can neither sort nor compare JSON.
        own = self._setting.operand(cast(value.sql, "VARCHAR"), "VARCHAR") if point.type == "json" else value
        newest: _Order = [(column(OBSERVED_AT), True)] if self._table.is_timed else []
        order = (
            [*newest, (column(_PLACE), True)]
            if point.algorithm == "recent"
            else [(column(_PLACE), False), *newest]
        )
        if point.algorithm == "majority":
            votes = f"_votes_{len(self._inputs)}"
            peers = [key.copy() for key in (*self._keys, own.sql)]
            self._inputs.append(named(exp.Window(this=build.count(), partition_by=peers), votes))
            order = [(column(votes), True), *order]
        if self._has_repeats:
            chosen, rival = (self._first(own, [*order, (own.ordered(), side)]) for side in (True, False))
            both = (self._setting.operand(each, own.type).text() for each in (rival, chosen))
            shown = call("concat_ws", literal(" | "), *both)
            self.verdicts.append(
                Verdict(Rule(point.name, "consolidated", "conflict"), chosen.neq(rival), shown)
            )
        elif order[0][0] == column(_PLACE):
            chosen = self._by_place(own, prefers_last=order[0][1])
        else:
            chosen = self._first(own, order)
        return cast(chosen, "JSON") if point.type == "json" else chosen

    def _first(self, value: Operand, order: _Order) -> exp.Expr:
        if self._is_postgres:
            values = _of_present(_ordered("array_agg", value.sql, order), value.sql)
            return self._aggregate(_element(exp.paren(values), literal(1)))
        return self._aggregate(_ordered("any_value", value.sql, order))

    def _by_place(self, value: Operand, *, prefers_last: bool) -> exp.Expr:
        if not self._is_postgres:
            # These pass over NULL.
            return self._aggregate(call("arg_max" if prefers_last else "arg_min", value.sql, column(_PLACE)))
        only = call("bool_or" if value.family == "boolean" else "max", value.sql)
        each = [
            exp.Filter(this=only.copy(), expression=exp.Where(this=column(_PLACE).eq(at)))
            for at in self._places
        ]
        return self._aggregate(call("coalesce", *(reversed(each) if prefers_last else each)))

    def _uncollated(self, text: exp.Expr) -> exp.Expr:
        default = exp.to_identifier("default", quoted=True)
        return exp.paren(exp.Collate(this=text, expression=default)) if self._is_postgres else text


def _ordered(function: str, value: exp.Expr, order: _Order) -> exp.Expr:
    keys = [
        exp.Ordered(this=key.copy(), desc=is_descending, nulls_first=False) for key, is_descending in order
    ]
    return call(function, exp.Order(this=value.copy(), expressions=keys))


def _of_present(aggregate: exp.Expr, value: exp.Expr) -> exp.Expr:
    return exp.Filter(this=aggregate, expression=exp.Where(this=build.not_null(value)))


def _element(values: exp.Expr, position: exp.Expr) -> exp.Expr:
    return exp.Bracket(this=values.copy(), expressions=[position], offset=1)
