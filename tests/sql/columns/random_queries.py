"""Random queries over a few tables of integers. Some name a column that isn't there."""

from random import Random

TABLES = {
    "shop.orders": ["id", "customer", "amount", "größe"],
    "shop.customers": ["customer", "age", "zone"],
    "crm.calls": ["id", "age", "minutes", "注文"],
}
_WORDS = sorted({column for columns in TABLES.values() for column in columns} | {"x", "y", "total", "id_1"})


class RandomQueries:
    def __init__(self, seed: int):
        self.random, self.count = Random(seed), 0

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def query(self, depth=2, tables=TABLES, outer=(), width=None) -> tuple[str, list[str]]:
        """Its text, and the names that it probably gives."""
        if depth and self.chance(0.25):
            name = self.random.choice(["orders", "calls", "part"])
            body, columns = self.query(depth - 1, tables, outer)
            listed, columns = self.column_list(columns)
            text, names = self.query(depth - 1, {**tables, name: columns}, outer, width)
            return f"with {name}{listed} as ({body})\nselect * from ({text})", names
        if depth and self.chance(0.2):
            by_name = width is None and self.chance(0.5)
            width = None if by_name else width or self.random.randint(1, 3)
            (left, names), (right, more) = (self.query(depth - 1, tables, outer, width) for _ in "ab")
            how = "union all by name" if by_name else self.random.choice(["union", "except", "intersect"])
            return f"({left}) {how} ({right})", names + more * by_name
        return self.select(depth, tables, outer, width)

    def select(self, depth, tables, outer, width):
        sources, text = [], ""
        for _ in range(self.random.choice([1, 1, 2, 2, 3])):
            source, alias, columns = self.source(depth, tables, [*outer, *sources])
            text += self.join(source, sources, alias, columns) if sources else source
            sources.append((alias, columns))
        visible, items, names = [*sources, *sources, *outer], [], []
        for _ in range(width or self.random.randint(1, 3)):
            if width is None and self.chance(0.3):
                item, given = self.star(sources)
            elif self.chance(0.4):
                item = self.column(visible)
                given = [item.rpartition(".")[2].strip('"').lower()]
            else:
                given = [self.random.choice(_WORDS)]
                item = self.value(depth, tables, visible) + (
                    f" as {self.spelled(given[0])}" * self.chance(0.9)
                )
                visible = [*visible, (None, given)]
            items.append(item)
            names += given
        text = f"select {', '.join(items)}\nfrom {text}"
        for clause in ("where {} > 0", "qualify row_number() over (order by {}) = 1", "order by {}"):
            if self.chance(0.2):
                text += "\n" + clause.format(self.value(depth * ("where" in clause), tables, visible))
        return text, names

    def source(self, depth, tables, visible):
        self.count += 1
        alias = f"t{self.count}"
        if self.chance(0.1):
            rows = ["(values (1, 2))", "range(2)", f"unnest([{self.column(visible) if visible else 1}])"]
            return f"{self.random.choice(rows)} {alias}(x)", alias, ["x"]
        if depth and self.chance(0.3):
            body, columns = self.query(depth - 1, tables, visible if self.chance(0.2) else ())
            text = f"({body})"
        else:
            text = self.random.choice(list(tables)[-3:])
            columns = tables[text]
            if self.chance(0.3):
                return text, self.random.choice([text, text.rpartition(".")[2]]), columns
        listed, columns = self.column_list(columns)
        return f"{text} {alias}{listed}", alias, columns

    def join(self, source, sources, alias, columns):
        kind = self.random.choice(["", "", "left", "right", "full", "semi"])
        shared = [name for name in columns if any(name in others for _, others in sources)]
        if shared and self.chance(0.6):
            if self.chance(0.3):
                return f" natural {kind} join {source}"
            return f" {kind} join {source} using ({self.spelled(self.random.choice(shared))})"
        if self.chance(0.3):
            return f", {source}"
        return f" {kind} join {source} on {self.column(sources)} = {self.column([(alias, columns)])}"

    def star(self, sources):
        alias, columns = self.random.choice(sources)
        star = f"{alias}.*" if "." not in alias and self.chance(0.5) else "*"
        names = columns if star != "*" else [name for _, names in sources for name in names]
        one = self.random.choice(columns or _WORDS)
        rest = [name for name in names if name != one]
        return self.random.choice(
            [
                *[(star, names)] * 4,
                (f"{star} exclude ({self.spelled(one)})", rest),
                (f"{star} exclude ({alias}.{one})", rest),
                (f"{star} replace ({self.column(sources)} + 1 as {one})", names),
                (f"{star} rename ({one} as y)", [*rest, "y"]),
                (f"columns('{one}')", [one]),
            ]
        )

    def value(self, depth, tables, visible):
        if depth and self.chance(0.15):
            return f"({self.query(depth - 1, tables, visible, 1)[0]})"
        shapes = ["{}", "{} + {}", "coalesce({}, {})", "{}::bigint", "7", "{{'k': {}}}.k"]
        shapes += ["[n + {} for n in [{}]][1]", "list_transform([{}], lambda N: n + {})[1]"]
        return self.random.choice(shapes).format(self.column(visible), self.column(visible))

    def column(self, visible):
        alias, columns = self.random.choice(visible)
        name = self.spelled(self.random.choice(columns if columns and self.chance(0.97) else _WORDS))
        return f"{alias}.{name}" if alias and self.chance(0.6) else name

    def column_list(self, columns):
        if self.chance(0.85):
            return "", columns
        return "(x)", ["x", *columns[1:]]

    def spelled(self, name):
        return self.random.choice([name, name, f'"{name}"', f'"{name.title()}"', name.capitalize()])
