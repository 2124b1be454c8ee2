from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

from contemplator_workers.jobs.ledgers import MAX_BYTES, Ledgers
from contemplator_workers.service.actors import Actors
from tests.support.sessions import Chat


def test_one_ledger_larger_than_the_bound_stays_warm_and_two_do_not(client):
    ledgers = Ledgers(client._connection.log)
    first = ledgers.of("session:first")
    first.size = MAX_BYTES + 1
    ledgers.of("session:short")
    assert ledgers.of("session:first") is first
    ledgers.of("session:second").size = MAX_BYTES + 1
    ledgers.of("session:short")
    assert ledgers.of("session:first") is not first


def test_a_session_that_is_being_folded_keeps_only_one_thread_and_misses_no_append(client, session):
    backend, chat = client._connection.backend, Chat().facts(2)
    actors = Actors(backend, lambda *_: None)
    session.publish(chat.entries)
    with ThreadPoolExecutor() as threads, actors.ledgers.of("session:s").cached():  # as a fold holds it
        looks = [threads.submit(actors.look, "session:s") for _ in range(2)]
        assert wait(looks, 30, FIRST_COMPLETED).done
        session.publish(chat.facts(1).entries)
        threads.submit(actors.look, "session:s").result(30)
        assert backend.schedule.marked()
    assert not backend.schedule.marked()
