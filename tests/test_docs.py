"""What the docs point at exists: pages, headings, files, Notes, passes, flags and the Makefile's goals."""

import re
from pathlib import Path

import pytest

from lowtide.cli import flags
from lowtide.codegen.pipeline import STAGES
from lowtide.opt.pipeline import PASSES
from tests.toolchain import ROOT

PACKAGE = ROOT / "src" / "lowtide"
MANUAL = sorted(ROOT.glob("docs/*.md"))
FOLDERS = [ROOT / name for name in ("scripts", "src", "tests", "examples", "benchmarks")]
FILES = [path for folder in FOLDERS for path in [folder, *folder.rglob("*")]]
# Python's packages, and what the reader or a run makes.
NOT_IN_THE_CHECKOUT = {"lowtide.cmm", "lowtide.stg", "corpus/", "links.cmm", "program.ll", "start.cmm"}

each_page = pytest.mark.parametrize(
    "page", [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *MANUAL], ids=lambda p: p.name
)


def prose(page: Path) -> str:
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


def blocks(page: Path, language: str) -> list[str]:
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```$", page.read_text())


def links(page: Path) -> list[str]:
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))) if "://" not in link]


def anchors(page: Path) -> list[str]:
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]


def quoted(page: Path) -> set[str]:
    return set(re.findall(r"`([^`\n]+)`", prose(page)))


@each_page
def test_links_lead_somewhere(page: Path) -> None:
    def exists(link: str) -> bool:
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    assert [link for link in links(page) if not exists(link)] == []


def test_example_in_the_readme_gives_what_it_asserts() -> None:
    [example] = blocks(ROOT / "README.md", "python")
    exec(example, {})


def test_readme_lists_every_page() -> None:
    assert {f"docs/{page.name}" for page in MANUAL} <= set(links(ROOT / "README.md"))


@each_page
def test_named_files_exist(page: Path) -> None:
    """A page may leave out the start of a path. Capitals alone stand for a name of the reader's choice."""
    paths = [f"{path}/" if path.is_dir() else str(path) for path in FILES]
    named = {name for name in quoted(page) if re.fullmatch(r"\w[\w/]*(/|\.(py|cmm|stg|hs|h|ll))", name)}
    named = {name for name in named - NOT_IN_THE_CHECKOUT if not re.search(r"\b[A-Z]+\b", name)}
    assert [name for name in sorted(named) if not any(path.endswith(f"/{name}") for path in paths)] == []


@each_page
def test_named_goals_exist(page: Path) -> None:
    goals = re.findall(r"(?m)^([\w-]+):", (ROOT / "Makefile").read_text())
    commands = [*quoted(page), *blocks(page, "sh")]
    assert set(re.findall(r"\bmake ([a-z][a-z0-9-]+)", "\n".join(commands))) <= set(goals)


def test_notes_are_listed_where_they_are_and_cited_by_their_titles() -> None:
    written, cited = set(), set()
    for path in [*MANUAL, *(path for path in FILES if path.suffix in (".py", ".cmm", ".h", ".hs", ".js"))]:
        text = path.read_text()
        for title in re.findall(r"(?m)^[ #/*]*Note \[([^]]+)\]$", text):
            written.add((title, str(path.relative_to(PACKAGE))))
        cited |= {" ".join(title.split()) for title in re.findall(r"Note\s+\[([A-Z][^]]*)\]", text)}
    table = (ROOT / "docs" / "architecture.md").read_text().partition("## Notes")[2].partition("\n## ")[0]
    assert set(re.findall(r"(?m)^\| ([^|]+) \| `(\S+)` \|", table)) == written
    assert cited == {title for title, _ in written}


def test_map_has_each_part_of_the_package() -> None:
    sources = [path.relative_to(PACKAGE) for path in PACKAGE.rglob("[a-z]*") if path.suffix in (".py", ".cmm")]
    parts = {f"{path.parts[0]}/" if path.parent.name else path.name for path in sources}
    assert parts - quoted(ROOT / "docs" / "architecture.md") == set()


def test_each_pass_and_stage_is_described() -> None:
    assert {pass_.name for pass_ in PASSES} - quoted(ROOT / "docs" / "optimiser.md") == set()
    assert {stage.name for stage in STAGES} - quoted(ROOT / "docs" / "architecture.md") == set()


@pytest.mark.parametrize("command", ["compile", "build", "run", "bisect", "explore"])
def test_each_flag_is_described(command: str, capsys: pytest.CaptureFixture[str]) -> None:
    with pytest.raises(SystemExit):
        flags.parse([command, "--help"])
    offered = set(re.findall(r"(?m)^  (--?[\w-]+) ", capsys.readouterr().out))
    described = set(re.findall(r"(?<![\w-])(--[a-z-]+|-[A-Za-z])", (ROOT / "docs" / "commands.md").read_text()))
    assert offered and offered - described == set()
