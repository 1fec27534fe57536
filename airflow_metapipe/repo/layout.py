"""Which folders are assets, nodes and orchestrations."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from airflow_metapipe.repo.locate import ROOT_FILE
from airflow_metapipe.repo.tree import PRIVATE_FOLDER, Tree
from airflow_metapipe.spec.names import to_id

Kind = Literal["integration", "model", "export"]

METADATA, SETTINGS, TESTS, SQL = "metadata.json", "settings.json", "tests.json", "sql-model.sql"
CONTRACTS = ("contract.yaml", "contract.yml", "contract.json")
SECRET = f"{PRIVATE_FOLDER}/secret.enc"
KIND_FOLDERS: dict[str, Kind] = {"integrations": "integration", "models": "model", "exports": "export"}
ORCHESTRATIONS = "orchestrations"
COMMON_FILES = frozenset({METADATA, SETTINGS})
NODE_FILES: dict[Kind, frozenset[str]] = {
    "integration": COMMON_FILES | {TESTS, *CONTRACTS},
    "model": COMMON_FILES | {TESTS, SQL, *CONTRACTS},
    "export": COMMON_FILES,
}
DEFINITION_FILES = frozenset({ROOT_FILE}).union(*NODE_FILES.values())
_MAX_DEPTH = 4


class Folder(NamedTuple):
    path: str
    #: The definition files in it.
    files: list[str]
    #: Its other files that could be a mistyped definition file.
    strays: list[str]
    subfolders: list[str]

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def id(self) -> str:
        return to_id(self.name)

    def file(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name


class AssetFolder(NamedTuple):
    kind: Kind
    folder: Folder
    nodes: list[Folder]


class Layout(NamedTuple):
    root: Folder
    assets: list[AssetFolder]
    orchestrations: list[Folder]
    #: Folders that hold no definition. They can still hold a mistyped one.
    ignored: list[Folder]

    def folders(self) -> Iterator[Folder]:
        yield self.root
        for asset in self.assets:
            yield asset.folder
            yield from asset.nodes
        yield from self.orchestrations
        yield from self.ignored


def scan(tree: Tree) -> Layout:
    layout = Layout(read_folder(tree, ""), [], [], [])
    for top, kind in KIND_FOLDERS.items():
        for folder in _children(tree, read_folder(tree, top)):
            nodes: list[Folder] = []
            for child in _children(tree, folder):
                (nodes if holds_definitions(tree, child) else layout.ignored).append(child)
            if nodes or folder.files:
                layout.assets.append(AssetFolder(kind, folder, nodes))
            else:
                layout.ignored.append(folder)
    for folder in _children(tree, read_folder(tree, ORCHESTRATIONS)):
        (layout.orchestrations if holds_definitions(tree, folder) else layout.ignored).append(folder)
    return layout


def find_assets(tree: Tree, node_id: str) -> list[AssetFolder]:
    """The assets of a node's name, each with only the folders of that node. Reads nothing else."""
    asset_id, _, name = node_id.partition(".")
    return [
        AssetFolder(kind, folder, _named(tree, folder, name))
        for top, kind in KIND_FOLDERS.items()
        for folder in _named(tree, read_folder(tree, top), asset_id)
    ]


def read_folder(tree: Tree, path: str) -> Folder:
    subfolders, names = tree.list(path)
    files = [name for name in names if name in DEFINITION_FILES]
    strays = [name for name in names if _could_be_mistyped(name)] if len(files) < len(names) else []
    if PRIVATE_FOLDER in subfolders:
        subfolders.remove(PRIVATE_FOLDER)
        files += [SECRET] if tree.stamp(f"{path}/{SECRET}") != (0, 0) else []
    return Folder(path, files, strays, subfolders)


def holds_definitions(tree: Tree, folder: Folder, depth: int = _MAX_DEPTH) -> bool:
    return bool(folder.files) or (
        depth > 0 and any(holds_definitions(tree, child, depth - 1) for child in _children(tree, folder))
    )


def _could_be_mistyped(name: str) -> bool:
    lowered = name.lower()
    return name not in DEFINITION_FILES and (
        lowered.endswith(".sql") or lowered.startswith(("set", "meta", "test", "sql", "contract"))
    )


def _children(tree: Tree, folder: Folder) -> Iterator[Folder]:
    return (read_folder(tree, folder.file(name)) for name in folder.subfolders)


def _named(tree: Tree, parent: Folder, wanted: str) -> list[Folder]:
    folders = (read_folder(tree, parent.file(name)) for name in parent.subfolders if to_id(name) == wanted)
    return [folder for folder in folders if holds_definitions(tree, folder)]
