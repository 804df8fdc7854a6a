import socket
from pathlib import Path

from logs import ring

from maylike.demo import staging


def test_evaluate_writes_a_report_beside_its_figures(run):
    ring(users=100).write_csv("events.csv")
    assert "maylike" in run("evaluate events.csv --report report.html").table()["method"]
    assert "<h1>events.csv</h1>" in Path("report.html").read_text(encoding="utf-8")


def test_a_report_that_cannot_be_written_is_refused_before_reading(run):
    for name, words in [("absent/report.html", "folder that exists"), ("report.pdf", ".html")]:
        outcome = run(f"evaluate missing.csv --report {name}")
        assert outcome.code == 2
        assert words in outcome.err


def test_a_report_never_replaces_an_input(run):
    Path("log").write_text("user,item\nu,a\n")
    assert "Give --report another name" in run("evaluate log --report log").err
    assert Path("log").read_text() == "user,item\nu,a\n"


def test_with_no_terminal_the_demo_exits(run, monkeypatch):
    monkeypatch.setattr(staging, "EVENTS", 2000)
    outcome = run("demo --out shown")
    assert outcome.code == 0
    assert "Everything here is simulated" in outcome.err
    assert [each.name for each in Path().iterdir()] == ["shown"]
    assert str(Path("shown/report.html").absolute()) in outcome.out


def test_the_demo_refuses_a_used_folder_and_a_used_port_at_once(run):
    Path("notes.txt").touch()
    assert "not an empty folder" in run("demo --out .").err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        outcome = run(f"demo --serve --out new --port {taken.getsockname()[1]}")
    assert outcome.code == 2
    assert "--port" in outcome.err
    assert not Path("new").exists()
