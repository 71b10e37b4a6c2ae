from quayside import slots


def test_slots_that_share_time_overlap():
    assert slots.overlaps((1, 5), (4, 8))
    assert not slots.overlaps((1, 3), (6, 8))


def test_merge_joins_overlapping_and_touching_slots():
    assert slots.merge([(4, 8), (1, 5), (8, 9)]) == [(1, 9)]


def test_merge_keeps_gaps():
    assert slots.merge([(6, 8), (1, 3)]) == [(1, 3), (6, 8)]


def test_merge_absorbs_a_nested_slot():
    assert slots.merge([(0, 24), (9, 12)]) == [(0, 24)]


def test_merge_continues_past_a_nested_slot():
    assert slots.merge([(1, 10), (2, 3), (8, 12)]) == [(1, 12)]
