import multiprocessing

from servers import eventually

from maylike.live import upkeep
from maylike.live.versions import Versions
from maylike.store import open_store


def test_chores_go_on_after_their_idle_process_is_killed(tmp_path, ring_model, monkeypatch):
    def finishes():
        before = upkeep.chore(store, upkeep.FIGURES).finished
        store.put(upkeep.TOPIC, {upkeep.FIGURES: {"requested": True, "finished": before}})
        eventually(lambda: upkeep.chore(store, upkeep.FIGURES).finished > before)
        return upkeep.chore(store, upkeep.FIGURES).outcome == "Done."

    monkeypatch.setattr(upkeep, "TICK_SECONDS", 0.05)
    with open_store(tmp_path / "live.db") as store:
        Versions.beside(store, None).start_with(ring_model, upkeep.wall_clock())
        with upkeep.Upkeep(upkeep.Plan(store.name), store):
            assert finishes()
            (idle,) = multiprocessing.active_children()
            idle.kill()
            eventually(lambda: not multiprocessing.active_children())
            assert finishes()
