from hostforensics.util.token_bucket import TokenBucket


def test_a_burst_and_then_the_rate():
    bucket = TokenBucket(0.5, 3)
    assert [bucket.take(t) for t in (0, 0, 0, 0, 1, 2, 2)] == [True] * 3 + [
        False,
        False,
        True,
        False,
    ]
    assert bucket.balance(1000) == 3


def test_without_capacity_it_is_a_duty_cycle_that_forgets_an_earlier_stall():
    bucket = TokenBucket(0.25)
    bucket.spend(10, 5)
    assert bucket.ready_at == 30
    bucket.spend(16, 0.5)
    assert bucket.ready_at == 18
