import contextlib
import sys

import harness as h


@contextlib.contextmanager
def raises(kind, *parts):
    try:
        yield
    except kind as error:
        h.assert_has(str(error), *parts)
    else:
        raise AssertionError(f"no {kind.__name__}")


def script(source, **options):
    """Runs a program that must end well, and say nothing on standard error."""
    done = h.call(sys.executable, "-c", f"import motley, numpy as np\n{source}", **options)
    assert not done.stderr, done.stderr
    return done.stdout
