"""Reads what a table must pass before it is published."""

from dataclasses import dataclass, field

from airflow_metapipe.project.node_files import NodeFiles
from airflow_metapipe.repo.json_file import JsonFile
from airflow_metapipe.repo.layout import TESTS
from airflow_metapipe.repo.validation import validate
from airflow_metapipe.spec.tests import Relationship, Test, Tests
from airflow_metapipe.sql.parse import Sql


@dataclass(frozen=True)
class Check:
    """A test, with its SQL parsed."""

    settings: Test
    where: Sql | None
    #: The repository's tables that it reads.
    reads: list[str]
    file: JsonFile
    index: int

    @property
    def place(self) -> str:
        return f"{self.file.path}:{self.file.line((self.index,))}"


@dataclass(frozen=True)
class Checks:
    tests: list[Check] = field(default_factory=list)


def read_checks(files: NodeFiles) -> Checks:
    checks = Checks()
    if TESTS in files.folder.files:
        with files.gathering():
            file = files.json(TESTS)
            for index, test in enumerate(validate(file, Tests).root):
                noted = len(files.references)
                if isinstance(test, Relationship):
                    files.note(test.to, file.path, file.line((index, "to")), is_test=True)
                where = files.condition(test.where, file, (index, "where"), is_test=True)
                reads = [reference.table for reference in files.references[noted:]]
                checks.tests.append(Check(test, where, reads, file, index))
    return checks
