import multiprocessing

from servers import eventually

from maylike.live import chores, upkeep
from maylike.live.versions import Versions
from maylike.store import open_store


def test_chores_go_on_after_their_idle_process_is_killed(tmp_path, ring_model, monkeypatch):
    def finishes():
        before = chores.chore(store, chores.FIGURES).finished
        store.put(chores.TOPIC, {chores.FIGURES: {"requested": True, "finished": before}})
        eventually(lambda: chores.chore(store, chores.FIGURES).finished > before)
        return chores.chore(store, chores.FIGURES).outcome == "Done."

    monkeypatch.setattr(upkeep, "TICK_SECONDS", 0.05)
    with open_store(tmp_path / "live.db") as store:
        Versions.beside(store, None).start_with(ring_model, upkeep.wall_clock())
        with upkeep.Upkeep(upkeep.Plan(store.name), store):
            assert finishes()
            (idle,) = multiprocessing.active_children()
            idle.kill()
            eventually(lambda: not multiprocessing.active_children())
            assert finishes()
