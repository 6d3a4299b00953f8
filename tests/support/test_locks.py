import signal

import pytest

from lowtide.support.locks import ReentrantLock


def test_an_interrupt_never_leaves_it_held() -> None:
    """Python 3.14 leaves a plain `RLock` held in about half of these trials."""
    lock, earlier = ReentrantLock(), signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        for _ in range(200):
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_REAL, 0.0001)
                while True:
                    with lock, lock:
                        pass
            assert not lock._is_owned()
    finally:
        signal.signal(signal.SIGALRM, earlier)
