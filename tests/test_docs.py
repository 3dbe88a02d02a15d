"""The manual is current, and its examples work. Those in SQL are run by db/test_sql.py."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import typer
from typer.main import get_command
from typer.testing import CliRunner

from scripts import generate_reference
from scripts.generate_reference import NOTICE, UNDESCRIBED
from tenure.cli import app
from tenure.core.settings import ROLES
from tests.hook.agents import git
from tests.support import TENURE, VARIABLES
from tests.transcripts import ClaudeCode
from tests.web.test_access_rules import OPEN, RULES

ROOT = Path(__file__).parents[1]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text()
    for page in (ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md")))
}
ROOT_COMMAND = get_command(app)
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
DEFAULT_URL = "http://127.0.0.1:8053"
# What the reader is told to copy from an earlier step's output.
COPIED = {"ID": r"(?m)^([0-9a-f]{8}) +\w+ +fix ", "JOB": r"knowledge approve ([0-9a-f]{8})"}


def examples(language):
    blocks = (block for text in PAGES.values() for block in FENCED.findall(text))
    return [code for kind, code in blocks if kind == language]


def commands(text):
    """The arguments of each `tenure ...`, and whether it stands in a block and so must be whole."""
    blocks = [code for kind, code in FENCED.findall(text) if kind in ("sh", "yaml")]
    lines = "".join(blocks).replace("\\\n", " ").splitlines()
    spans = re.findall(r"`([^`]+)`", FENCED.sub("", text))
    for line, whole in [(line, True) for line in lines] + [(span, False) for span in spans]:
        if found := re.search(r"(?s)(?:^|[\s(])tenure (.*)", line):
            words = shlex.shlex(found[1], posix=True, punctuation_chars=True)
            words.whitespace_split = True
            arguments = list(words)
            ends = [i for i, word in enumerate(arguments) if word in ("|", ">", ")", "&&", ";")]
            yield arguments[: min(ends, default=None)], whole


def parse(arguments, whole=True):
    """Through the real parser, running nothing. Prose may leave out what a command requires."""
    command, context = ROOT_COMMAND, typer.Context(ROOT_COMMAND)
    while hasattr(command, "commands") and arguments and not arguments[0].startswith("-"):
        name, *arguments = arguments
        command = command.commands[name]
        context = typer.Context(command, parent=context, **command.context_settings)
    if whole:
        assert getattr(command, "invoke_without_command", True), "it names no command"
        command.make_context(command.name, list(arguments), parent=context.parent)
    elif not context.ignore_unknown_options:
        flags = {flag for parameter in command.get_params(context) for flag in parameter.opts}
        used = {word for word in arguments if re.fullmatch(r"--[\w-]+", word)}
        assert used <= flags, f"no such option: {used - flags}"


def test_every_command_in_the_manual_is_one_that_tenure_takes():
    found = [(name, *command) for name, text in PAGES.items() for command in commands(text)]
    assert len(found) > 100
    refused = []
    for name, arguments, whole in found:
        try:
            parse(arguments, whole)
        except Exception as error:
            refused.append(f"{name}: tenure {shlex.join(arguments)}: {error!r}")
    assert refused == []


@pytest.mark.parametrize(
    "text",
    [
        "```sh\nA=1 tenure patterns list \\\n  --state all  # a comment\n```",
        "```sh\nTOKEN=$(tenure token create ci)\n```",
        "```sh\ntenure patterns\n```",
        "Run `tenure patterns list --state`.",
        "Run `tenure pattern\nlist`.",
    ],
)
def test_a_wrong_command_in_the_manual_would_be_noticed(text):
    [command] = commands(text)
    with pytest.raises(Exception, match=r"(?i)no such option|no command|scope|pattern"):
        parse(*command)


def test_each_list_of_commands_is_whole_and_cuts_no_summary_short():
    def check(group, *path):
        listing = CliRunner().invoke(app, [*path, "--help"]).output.partition("Options:")[2]
        assert sorted(re.findall(r"(?m)^  (\w\S+)  ", listing)) == sorted(group.commands)
        assert "...\n" not in listing
        for name, command in group.commands.items():
            if hasattr(command, "commands"):
                check(command, *path, name)

    check(ROOT_COMMAND)


async def follow(steps, processes, tmp_path, start):
    """Run each block of commands as a reader would, and find the text that the page shows."""
    server = await processes.serve()
    user, folder = tmp_path / "user", tmp_path / "folder"
    folder.write_text(str(start))
    # Nothing else is inherited, so that no agent of the developer's can be reached.
    machine = [f"HOME={user}", f"TMPDIR={tmp_path}", f"TENURE_HOME={os.environ['TENURE_HOME']}"]
    machine.append(f"PATH={Path(TENURE).parent}:{os.defpath}")

    printed, copied = "", {}
    for kind, code in steps:
        if kind == "text":
            assert " ".join(code.split()) in " ".join(printed.split())
            continue
        script = re.sub(r"\b(ID|JOB)\b", lambda name: copied[name[0]], code)
        script = f"{script.replace(DEFAULT_URL, server.url)}pwd > {shlex.quote(str(folder))}"
        shell = ("-i", *machine, "bash", "-euc", script)
        done = await processes.run(
            *shell, program="env", cwd=folder.read_text().strip(), stdin=b"y\n"
        )
        assert done.code == 0, f"{code}\n{done.out}\n{done.err}"
        printed = done.out
        for name, place in COPIED.items():
            if found := re.search(place, printed):
                copied[name] = found[1]


async def test_getting_started_works_from_top_to_bottom(processes, tmp_path):
    (_, first), *steps = FENCED.findall(PAGES["docs/guide/getting-started.md"])
    assert first == "tenure serve\n"
    claude = tmp_path / "user/.claude"
    (claude / "projects/api").mkdir(parents=True)
    session = ClaudeCode()
    session.run("make test", "3 passed")
    session.save(claude / "projects/api/monday.jsonl")
    shutil.copytree(ROOT / "examples", tmp_path / "clone/examples")

    await follow(steps, processes, tmp_path, tmp_path / "clone")
    assert "tenure-hook" in (claude / "settings.json").read_text()


async def test_the_guide_to_knowledge_works_as_far_as_it_needs_nothing_else(processes, tmp_path):
    page, heading, _ = PAGES["docs/guide/knowledge.md"].partition("## Let models write pages")
    assert heading
    shop = tmp_path / "shop"
    (shop / "docs").mkdir(parents=True)
    fact = "The gateway waits 30 seconds for the payment service before it gives up."
    (shop / "docs/runbook.md").write_text(f"# Payments\n\n{fact}\n")
    git(shop, "init")
    await follow(FENCED.findall(page), processes, tmp_path, shop)


async def test_the_event_and_python_examples_work(tenure, processes):
    events = [json.loads(example) for example in examples("json") if "specversion" in example]
    assert (await tenure.send(*events))["accepted"] == len(events) > 0

    for program in examples("python"):
        where = {"TENURE_URL": tenure.url, "TENURE_TOKEN": tenure.token}
        # The client hides every failure, and gives a busy machine only a second.
        patient = re.sub(r"(Client\(.*?)\)", r"\1, timeout=60)", program)
        if patient != program:
            patient += "assert memory.last_error is None, memory.last_error"
        done = await processes.run("-c", patient, program=sys.executable, **where)
        assert done.code == 0, done.err
    stored = {row["type"] for row in await tenure.sql.fetch("SELECT type FROM events")}
    assert {"tenure.gate.failed", "tenure.unit.completed"} <= stored


async def test_the_curl_examples_are_answered(tenure, processes):
    calls = [code for code in examples("sh") if code.startswith("curl ")]
    assert calls
    for call in calls:
        assert DEFAULT_URL in call
        script = call.replace(DEFAULT_URL, f"--fail {tenure.url}")
        done = await processes.run("-c", script, program="bash", TENURE_TOKEN=tenure.token)
        assert "context" in done.json


@pytest.fixture(scope="module")
def generated():
    return generate_reference.pages()


def test_the_generated_pages_are_up_to_date(generated):
    marked = {Path(name).name: text for name, text in PAGES.items() if NOTICE in text}
    assert marked == generated, "run `uv run python -m scripts.generate_reference`"


def test_every_setting_command_option_route_and_field_is_described(generated):
    assert [
        f"{name}: {heading} {line}"
        for name, text in generated.items()
        for heading, _, line in zip(*(text.splitlines()[i:] for i in range(3)), strict=False)
        if UNDESCRIBED in line
    ] == []


def test_the_reference_has_every_variable_and_route():
    source = "\n".join(file.read_text() for file in (ROOT / "src").rglob("*.py"))
    # A model's settings are listed once, for all the roles.
    prefix = re.compile(rf"TENURE_(?:LLM|{'|'.join(ROLES).upper()})_")
    names = {prefix.sub("", name) for name in VARIABLES + re.findall(r'"(TENURE_\w+)"', source)}
    settings = PAGES["docs/reference/settings.md"]
    assert [name for name in names if f"| `{name}` |" not in settings] == []

    paths = json.loads((ROOT / "contracts/openapi.json").read_text())["paths"]
    routes = [f"`{method.upper()} {path}`" for path in paths for method in paths[path]]
    assert [route for route in routes if route not in PAGES["docs/reference/routes.md"]] == []


def test_the_scope_that_the_reference_gives_a_route_is_the_one_that_is_enforced():
    listed = re.findall(r"(?m)^\| `(\w+ /\S+)` \| (.*?) \|", PAGES["docs/reference/routes.md"])
    assert len(listed) > 100
    for route, scopes in listed:
        words = set(re.findall(r"\w+", scopes.replace("all projects", "everywhere"))) - {"admin"}
        words |= {"review"} if "read" in words else set()
        # It takes two scopes together, as its description says.
        if route != "POST /api/v1/digests":
            assert words == ({"none"} if route in OPEN else set(RULES[route].split())), route


async def test_the_tables_in_the_reference_are_those_of_a_real_database(tenure):
    real = await tenure.sql.fetch(
        """
        SELECT relname, obj_description(oid, 'pg_class') FROM pg_class
        WHERE relnamespace = current_schema()::regnamespace AND relkind IN ('r', 'v')
        """
    )
    assert generate_reference.table_comments() == dict(map(tuple, real))


def test_the_manual_stays_short_enough_to_read():
    words = {name: len(text.split()) for name, text in PAGES.items()}
    guide = sum(count for name, count in words.items() if name.startswith("docs/guide/"))
    reference = sum(count for name, count in words.items() if name.startswith("docs/reference/"))
    assert 0 < guide <= 9_000
    assert sum(words.values()) - reference <= 20_000


def test_the_index_of_the_reference_names_each_of_its_pages():
    index = PAGES["docs/reference/README.md"]
    pages = {page.name for page in ROOT.glob("docs/reference/*.md")} - {"README.md"}
    assert [name for name in pages if f"]({name})" not in index] == []


def broken_links(name, text):
    def anchors(page):
        headings = re.findall(r"(?m)^#+ (.*)", FENCED.sub("", page.read_text()))
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", FENCED.sub("", text)):
        path, _, anchor = link.partition("#")
        target = (ROOT / name).parent / path if path else ROOT / name
        if not target.exists() or (anchor and anchor not in anchors(target)):
            yield f"{name}: {link}"


def test_every_link_finds_its_file_and_its_heading():
    assert [link for name, text in PAGES.items() for link in broken_links(name, text)] == []


@pytest.mark.parametrize("link", ["gone.md", "../README.md#gone", "#gone", "README.md"])
def test_a_broken_link_would_be_noticed(link):
    assert list(broken_links("docs/contributing.md", f"See [this]({link})."))
