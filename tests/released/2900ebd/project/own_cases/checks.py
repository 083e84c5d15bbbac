import tiny


def sums_are_right():
    assert tiny.add(1, 2) == 3
