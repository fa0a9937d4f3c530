"""sqitch runs the deploy scripts of its plan. `sqitch.conf` may say where the plan and the scripts are."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from sqlpolicy import inputs
from sqlpolicy.errors import PolicyError
from sqlpolicy.paths import absolute
from sqlpolicy.policy.migrations.tool import TableDefinition
from sqlpolicy.records import FrozenRecord
from sqlpolicy.sql.dialect import Dialect
from sqlpolicy.text import display_path, read_text

_PLAN = "sqitch.plan"
_CONFIGURATION = "sqitch.conf"
_PEOPLE = (
    "committed_at timestamptz, committer_name text, committer_email text,"
    " planned_at timestamptz, planner_name text, planner_email text"
)
_REGISTRY = {
    "releases": "version float4, installed_at timestamptz, installer_name text, installer_email text",
    "projects": "project text, uri text, created_at timestamptz, creator_name text, creator_email text",
    "changes": f"change_id text, script_hash text, change text, project text, note text, {_PEOPLE}",
    "tags": f"tag_id text, tag text, project text, change_id text, note text, {_PEOPLE}",
    "dependencies": "change_id text, type text, dependency text, dependency_id text",
    "events": "event text, change_id text, change text, project text, note text,"
    f" requires text[], conflicts text[], tags text[], {_PEOPLE}",
}


class Project(FrozenRecord, frozen=True):
    """A sqitch project: its settings, and the folder that their paths are relative to."""

    folder: Path
    settings: dict[str, str]

    def _path(self, setting: str, default: Path) -> Path:
        return absolute(self.folder / self.settings[setting]) if setting in self.settings else default

    @property
    def plan(self) -> Path:
        return self._path("plan_file", self._path("top_dir", self.folder) / _PLAN)

    def script_folders(self, kind: str) -> list[Path]:
        """The folders of the `deploy`, `revert` or `verify` scripts: the usual one, and that of reworked changes."""
        top = self._path("top_dir", self.folder)
        usual = self._path(f"{kind}_dir", top / kind)
        reworked = absolute(self._path("reworked_dir", top) / self.settings.get(f"{kind}_dir", kind))
        return [usual, self._path(f"reworked_{kind}_dir", reworked)]

    def owns(self, file: Path) -> bool:
        """Whether the file is in one of the project's folders of scripts."""
        kinds = ("deploy", "revert", "verify")
        return any(file.is_relative_to(folder) for kind in kinds for folder in self.script_folders(kind))

    def deploy_scripts(self) -> Iterator[Path]:
        """Yield the deploy scripts in the order of the plan."""
        entries = list(_plan_entries(self.plan))
        folders = self.script_folders("deploy")
        extension = self.settings.get("extension", "sql")
        for index, (line_number, name) in enumerate(entries):
            if name.startswith("@"):
                continue
            later = [later_name for _, later_name in entries[index + 1 :]]
            stems = [name]
            if name in later:
                # A change that is reworked later keeps its old script under the name of a tag, as in users@v1.sql.
                stems = [name + tag for tag in later[: later.index(name)] if tag.startswith("@")]
            paths = (folder / f"{stem}.{extension}" for stem in stems for folder in folders)
            script = next(filter(inputs.is_file, paths), None)
            if not script:
                place = f"{display_path(self.plan)}:{line_number}"
                raise PolicyError(f"{place}: the change {name} has no script in {folders[0].name}/")
            yield script

    def history(self, dialect: Dialect) -> list[TableDefinition]:
        """The tables of the registry. SQLite has them in another database file."""
        if dialect.name == "sqlite":
            return []
        registry = self.settings.get("registry", "sqitch")
        return [TableDefinition(f"{registry}.{name}", columns) for name, columns in _REGISTRY.items()]


def find_projects(folder: Path, files: Iterable[Path]) -> list[Project]:
    """Return the projects whose plan or configuration is among the files, or in a folder above them."""
    candidates = [*files, *(parent / _CONFIGURATION for parent in folder.parents), folder.parent / _PLAN]
    configured = [_read_project(path) for path in candidates if path.name == _CONFIGURATION and inputs.is_file(path)]
    plain = [Project(path.parent, {}) for path in candidates if path.name == _PLAN]
    by_plan: dict[Path, Project] = {}
    for project in (*configured, *plain):
        if inputs.is_file(project.plan):
            by_plan.setdefault(project.plan, project)
    return list(by_plan.values())


def project_named_by(file: Path) -> Project | None:
    """Return the project whose plan or configuration the file is."""
    if file.name == _CONFIGURATION:
        return _read_project(file)
    if file.suffix != ".plan":
        return None
    return next((project for project in find_projects(file, [file]) if project.plan == file), None)


def _read_project(configuration: Path) -> Project:
    """Read the settings of the default target, which override those of its engine, which override those of `core`."""
    import configparser

    parser = configparser.ConfigParser(
        strict=False, interpolation=None, allow_no_value=True, inline_comment_prefixes=("#", ";")
    )
    name = display_path(configuration)
    try:
        # The format is Git's, in which indentation does not continue a value.
        parser.read_file((line.strip() for line in read_text(configuration).splitlines()), name)
    except configparser.Error as error:
        raise PolicyError(f"{name}: not a valid sqitch configuration: {error.message.splitlines()[0]}") from None

    def section(title: str) -> dict[str, str]:
        items = parser.items(title) if parser.has_section(title) else []
        return {key: value.strip('"') for key, value in items if value}

    core = section("core")
    engine = core.get("engine", "")
    target = core.get("target") or section(f'engine "{engine}"').get("target", "")
    target_settings = section(f'target "{target}"')
    if "target" in core:  # Then the target's URI, such as `db:pg://host/shop`, says which engine it is.
        scheme = target_settings.get("uri", target).removeprefix("db:").partition(":")[0]
        engine = "pg" if scheme.startswith("postgres") else scheme
    return Project(configuration.parent, core | section(f'engine "{engine}"') | target_settings)


def _plan_entries(plan: Path) -> Iterator[tuple[int, str]]:
    """Yield the line number and name of each change and tag in a plan."""
    for line_number, line in enumerate(read_text(plan).splitlines(), 1):
        words = line.strip().lstrip("+").split()
        if words and not words[0].startswith(("%", "#")):
            yield line_number, words[0]
