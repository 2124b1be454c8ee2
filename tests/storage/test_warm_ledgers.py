from contemplator_workers.jobs.ledgers import MAX_BYTES, Ledgers


def test_one_ledger_larger_than_the_bound_stays_warm_and_two_do_not(client):
    ledgers = Ledgers(client._connection.log)
    first = ledgers.of("session:first")
    first.size = MAX_BYTES + 1
    ledgers.of("session:short")
    assert ledgers.of("session:first") is first
    ledgers.of("session:second").size = MAX_BYTES + 1
    ledgers.of("session:short")
    assert ledgers.of("session:first") is not first
