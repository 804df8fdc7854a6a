"""Each reference page names exactly what the product has."""

import inspect
import re
import shlex
import tomllib
from importlib import import_module

import msgspec
import pytest
from manual import PAGES, ROOT, blocks, code_in, page, rows, sections, terms
from typer.main import get_command

import maylike
from maylike.cli.app import app
from maylike.config import Config, read_config
from maylike.live.asks import CardAsk
from maylike.live.experiments import Arm, Experiment, read_experiment
from maylike.rules.schema import Rule, read_rules
from maylike.service.app import SECTIONS

each_page = pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
# Methods of a model that only the command line and the service call.
INTERNAL = {"batch", "policy", "require_intent"}


def commands_under(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_under(command, f"{name} ")
        else:
            yield prefix + name, command


COMMANDS = dict(commands_under(get_command(app)))


def command_of(line):
    """The name of the command in a line, and the rest of the line."""
    name = next((each for each in COMMANDS if f"{line} ".startswith(f"maylike {each} ")), None)
    assert name, f"There is no such command: {line}"
    return name, line.removeprefix(f"maylike {name}")


def options_in(text):
    return set(re.findall(r"(?<![\w-])(?:--[a-z][a-z-]*|-k)", text))


def options_of(command):
    return options_in(
        " ".join(name for it in command.params for name in it.opts + it.secondary_opts)
    )


def test_every_command_is_listed_with_exactly_its_options():
    text = page("cli.md")
    reading = re.search(r"`READING` is (.*)", text)[1]
    lines = "".join(blocks(text, "text")).replace("\n    ", " ").replace("READING", reading)
    listed = {name: options_in(rest) for name, rest in map(command_of, lines.splitlines())}
    assert listed == {name: options_of(command) for name, command in COMMANDS.items()}


def test_every_command_and_option_is_explained_beside_it():
    *groups, shared = list(sections(page("cli.md")).values())[1:]
    for group in groups:
        names = terms(group, "Command")
        options = set().union(*(options_of(COMMANDS[name]) for name in names))
        own = options_in(" ".join(terms(group, "Option")))
        assert own <= options <= own | options_in(" ".join(terms(shared, "Option"))), names
    assert sorted(terms(page("cli.md"), "Command")) == sorted(COMMANDS)


@each_page
def test_the_commands_in_examples_can_be_parsed(path):
    for line in "".join(blocks(page(path.name), "sh")).replace("\\\n", "").splitlines():
        if line.startswith("maylike "):
            name, rest = command_of(line)
            COMMANDS[name].make_context(name, shlex.split(rest.split(" > ")[0], comments=True))


def signature_of(function):
    """As the manual writes it. Its prose covers `progress` and further keywords."""
    names = []
    for name, parameter in inspect.signature(function).parameters.items():
        if name not in ("self", "progress") and parameter.kind != parameter.VAR_KEYWORD:
            starts_keywords = parameter.kind == parameter.KEYWORD_ONLY and "*" not in names
            names += ["*", name] if starts_keywords else [name]
    return f"{function.__name__}({', '.join(names)})"


def test_every_public_name_is_listed_with_its_signature():
    text = page("python.md")
    public = [getattr(maylike, name) for name in maylike.__all__]
    assert set(terms(text, "`maylike.`")) == {
        signature_of(each) for each in public if inspect.isfunction(each)
    }
    methods = inspect.getmembers(maylike.Model, inspect.isfunction)
    assert set(terms(text, "`model.`")) == {
        signature_of(each) for name, each in methods if name[0] != "_" and name not in INTERNAL
    }
    classes = {each.__name__ for each in public if inspect.isclass(each)}
    assert set(terms(text, "Result", "Kind")) <= classes <= set(code_in(text.replace("```", "")))
    for name, fields in rows(text, "Result"):
        assert tuple(code_in(fields.split(";")[0])) == getattr(maylike, name.strip("`"))._fields
    for module, names, _ in rows(text, "Module"):
        assert set(code_in(names)) <= set(dir(import_module(module.strip("`"))))


def settings_in(text):
    """Names and their written defaults, from a table, or else names from a block of TOML."""
    found = rows(text, "Setting", "Name", "`[embedding]`", "`[update]`")
    if tabled := {name: row[1] for row in found for name in code_in(row[0])}:
        return tabled
    return dict.fromkeys(*tomllib.loads(blocks(text, "toml")[0]).values(), "")


@pytest.mark.parametrize("anchor", sections(page("config.md")))
def test_every_setting_is_listed_with_its_default(anchor):
    parts, every = sections(page("config.md")), msgspec.to_builtins(Config())
    groups = {name for name, value in every.items() if isinstance(value, dict)}
    assert set(parts) == {"settings", *groups}
    defaults = every.get(anchor) or {name: every[name] for name in every.keys() - groups}
    text = parts[anchor]
    if "\n|" not in text:
        name, heading = re.search(r"\]\((.*?)#(.*?)\)", text).groups()
        text = sections(page(name))[heading]
    written = settings_in(text)
    assert written.keys() == defaults.keys()
    for name, default in defaults.items():
        if written[name] and isinstance(default, int | float):
            assert written[name].replace(",", "") == str(default).lower(), name


def fields_of(kind, prefix=""):
    for field in msgspec.inspect.type_info(kind).fields:
        inner = getattr(field.type, "types", [field.type])[0]
        if isinstance(inner, msgspec.inspect.StructType) and not prefix:
            yield from fields_of(inner.cls, f"{field.name}.")
        else:
            yield prefix + field.encode_name


@pytest.mark.parametrize(
    ("name", "header", "kind", "unwritten"),
    [
        ("rules.md", "Field", Rule, set()),
        ("experiments.md", "Field", Experiment, {"started", "stopped"}),
        ("experiments.md", "Field of an arm", Arm, set()),
        ("service.md", "Field", CardAsk, {"candidates"}),
    ],
)
def test_every_field_is_listed(name, header, kind, unwritten):
    assert set(terms(page(name), header)) | unwritten == set(fields_of(kind))


def routes_in(cell):
    """In "`GET`, `PUT /v1/a/b`, `c`" the methods share a path, and `c` replaces its last part."""
    methods, path = [], ""
    for term in code_in(cell):
        if term.isupper():
            methods.append(term)
        elif " " in term:
            method, path = term.split("?")[0].split()
            yield from (f"{each} {path}" for each in (*methods, method))
            methods = []
        else:
            yield f"{method} {path.rpartition('/')[0]}/{term}"


def test_every_route_is_listed_with_its_key():
    keys = {"open": "none", "serving": "serving", "full": "full"}
    endpoints = (each for section in SECTIONS for each in section.endpoints)
    listed = {it: row[1] for row in rows(page("service.md"), "Route") for it in routes_in(row[0])}
    listed |= {
        it: "full" for row in rows(page("console.md"), "Endpoint") for it in routes_in(row[0])
    }
    assert listed == {f"{each.method} {each.template}": keys[each.access] for each in endpoints}


def test_every_extra_is_listed():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert {*terms(page("install.md"), "Extra"), "dev"} == set(project["optional-dependencies"])


@each_page
def test_the_toml_in_examples_is_accepted(path):
    for written in map(tomllib.loads, blocks(page(path.name), "toml")):
        read = read_experiment if "arms" in written else read_config
        assert (read_rules if "rule" in written else read)(written)


@each_page
def test_links_lead_to_a_page_and_its_heading(path):
    for name, anchor in re.findall(r"\]\(([\w/.-]*)#?([\w-]*)\)", page(path.name)):
        target = path.parent / name if name else path
        assert target.exists()
        assert not anchor or anchor in sections(page(target.name)), f"{name}#{anchor}"


def test_the_readme_leads_to_every_page():
    linked = set(re.findall(r"(\w[\w-]*\.md)", page("README.md")))
    assert {path.name for path in PAGES} - linked == {"README.md"}
