import gc
import weakref

from app.engine.caching import cached_on_argument


class Owner:
    pass


def test_a_result_is_worked_out_once_and_goes_with_its_owner():
    calls = []

    @cached_on_argument
    def described(owner, name):
        calls.append(name)
        return owner, name

    owner = Owner()
    assert [described(owner, name)[1] for name in "aba"] == ["a", "b", "a"]
    assert calls == ["a", "b"]
    left = weakref.ref(owner)
    del owner
    gc.collect()
    assert left() is None
