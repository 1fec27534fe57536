"""The processors, which change a point's value. A violated block keeps its values as they were."""

from sqlglot import exp

from airflow_metapipe.diagnostics import JobError
from airflow_metapipe.project.schemas import Point
from airflow_metapipe.quality.operand import Operand, comparable
from airflow_metapipe.records.arithmetic import rounded
from airflow_metapipe.records.blocks import Blocks, Rule, Setting, Stage, Verdict
from airflow_metapipe.records.contents import Contents
from airflow_metapipe.records.conversion import when
from airflow_metapipe.records.validators import column_of
from airflow_metapipe.spec import schemas as spec
from airflow_metapipe.sql import build
from airflow_metapipe.sql.build import call, cast, column, literal, named
from airflow_metapipe.sql.patterns import fill
from airflow_metapipe.warehouse.protocol import QueryError

_BLANKS = " \t\r\n\u00a0"
_RESULT, _STAYS = "_result", "_stays"
_UNICODE_COLLATIONS = ("pg_c_utf8", "C.utf8", "en_US.utf8", "und-x-icu")


def process(blocks: Blocks, contents: Contents, stage: Stage) -> None:
    setting = blocks.setting
    for point in setting.table.points.values():
        step = "raw_processors" if stage == "raw" else "processors"
        for index, processor in enumerate(getattr(point.settings, step)):
            try:
                _apply(blocks, contents, point, processor, stage)
            except QueryError as failure:
                file, at = point.place(step, index)
                raise JobError(f"{file.path}:{file.line(at)}: {failure}") from None


def _apply(blocks: Blocks, contents: Contents, point: Point, processor: spec.Processor, stage: Stage) -> None:
    setting, value = blocks.setting, blocks.setting.value(point)
    # A violated block is still to be found by its identity. Only users' SQL can raise on a bad value.
    is_for_all = point.name in setting.table.identity and not isinstance(processor, spec.Computation)
    applies = exp.true() if is_for_all else blocks.is_sound

    def changed(new: exp.Expr) -> dict[str, exp.Expr]:
        return {point.name: new if applies == exp.true() else when(applies, new).else_(value.sql)}

    if isinstance(processor, spec.TextChange | spec.Replace | spec.Default):
        blocks.change(changed(_simple(setting, value, processor)))
        return
    verdicts = []
    stays: exp.Expr = exp.false()
    if isinstance(processor, spec.Lookup):
        result, is_absent = _looked_up(blocks, value, processor)
        stays = stays if processor.missing == "null" else is_absent
        if processor.missing == "violation":
            verdicts.append(Verdict(Rule(point.name, stage, "lookup"), is_absent, value.text()))
    elif isinstance(processor, spec.Round):
        result = rounded(value, processor.places)
    else:
        result = setting.sql(processor.expression, point)
    computed = setting.operand(column(_RESULT), blocks.type_of(result))
    blocks.judge(verdicts, {_RESULT: when(applies, result), _STAYS: stays})
    new = contents.typed(computed, point, blocks.select(column(_RESULT)), rounds=processor.type != "lookup")
    misfit = exp.and_(build.not_null(computed.scalar().sql), build.is_null(new))
    blocks.names = [name for name in blocks.names if name not in (_RESULT, _STAYS)]
    blocks.judge(
        [Verdict(Rule(point.name, stage, "type"), misfit, computed.text())],
        changed(when(exp.or_(misfit, column(_STAYS)), value.sql).else_(new)),
    )


def _simple(
    setting: Setting, value: Operand, processor: spec.TextChange | spec.Replace | spec.Default
) -> exp.Expr:
    if isinstance(processor, spec.Default):
        return call("coalesce", value.sql, cast(value.literal(processor.value) or exp.Null(), value.type))
    if isinstance(processor, spec.Replace):
        return call("replace", value.sql, literal(processor.find), literal(processor.with_))
    if processor.type == "trim":
        # Trimming by a list of characters is slow, and few values need it.
        codes = ", ".join(str(ord(blank)) for blank in _BLANKS)
        is_padded = fill(f"@ascii(:v) IN ({codes}) OR @ascii(@right(:v, 1)) IN ({codes})", v=value.sql)
        function = "btrim" if value.dialect == "postgres" else "trim"
        return when(is_padded, call(function, value.sql, literal(_BLANKS))).else_(value.sql)
    if value.dialect == "postgres":
        return _recased_in_postgres(setting, processor.type, value)
    # PostgreSQL leaves ß as it is, where DuckDB would write ẞ.
    recased = call(processor.type, value.sql)
    return call("replace", recased, literal("ẞ"), literal("ß")) if processor.type == "upper" else recased


def _recased_in_postgres(setting: Setting, function: str, value: Operand) -> exp.Expr:
    """The database's own collation may know only ASCII letters, or follow one language's rules."""
    listed = exp.select(column("collname")).from_("pg_collation")
    present = setting.session.fetch(listed.where(column("collname").isin(*_UNICODE_COLLATIONS)))
    name = next((name for name in _UNICODE_COLLATIONS if (name,) in present), "default")

    def collated(text: exp.Expr, collation: str) -> exp.Expr:
        return exp.paren(exp.Collate(this=text.copy(), expression=exp.to_identifier(collation, quoted=True)))

    return collated(call(function, collated(value.sql, name)), "default")


def _looked_up(blocks: Blocks, value: Operand, lookup: spec.Lookup) -> tuple[exp.Expr, exp.Expr]:
    """The new value, and whether the table lacks the old one."""
    setting = blocks.setting
    own, theirs = comparable(value, column_of(setting, lookup.table, lookup.key))
    found = column_of(setting, lookup.table, lookup.value).scalar().sql
    pairs = (
        exp.select(named(theirs, "_key"), named(found, "_found")).distinct().from_(build.table(lookup.table))
    )
    keys = exp.select(literal(1)).from_(build.subquery(pairs, "pairs")).where(build.not_null(column("_key")))
    if setting.session.fetch(keys.group_by(column("_key")).having(build.count() > 1).limit(1)):
        raise JobError(
            f'The lookup in {lookup.table} finds several values of "{lookup.value}" for one "{lookup.key}". '
            f'Keep one row for each; a "unique" test on that column shows the others.'
        )
    blocks.join(pairs, own.eq(column("_key")))
    return column("_found"), exp.and_(build.not_null(value.sql), build.is_null(column("_key")))
