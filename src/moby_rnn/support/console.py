"""How the command and the stages behave in a terminal: messages, errors and exit codes."""

import gc
import io
import logging
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from moby_rnn.support.errors import MobyError

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would otherwise obey."""
    return _CONTROLS.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        return prefix + printable(record.getMessage())


@contextmanager
def session() -> Iterator[None]:
    """Send messages to standard error, and end each foreseeable failure with one line."""
    # Numba and matplotlib make a great many objects that are never garbage. Walking them again and
    # again, and once more at exit, slows a short command.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        if not sys.stdout.isatty():  # a file or a pipe gets what `train` and `score` read
            sys.stdout.reconfigure(encoding="utf-8", newline="\n")
        sys.stdout.reconfigure(errors="backslashreplace")
    handler, log = logging.StreamHandler(), logging.getLogger("moby_rnn")
    handler.setFormatter(_Formatter())
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has seen enough; stop Python's last flush from failing
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except MobyError as error:
        _fail(str(error))
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        _fail(f"{where}{error.strerror or error}: check the path, its permissions and free space")
    except MemoryError:
        _fail("out of memory: lower context_size or batch_size, or use less text")
    except KeyboardInterrupt:
        _fail("interrupted; training and sweeps resume when you run the same command again", 130)
    finally:
        log.removeHandler(handler)
        gc.freeze()


@contextmanager
def heard(log: logging.Logger) -> Iterator[None]:
    """Print this logger's messages, in a program that has not set up logging."""
    handler, level = logging.StreamHandler(), log.level
    if not log.hasHandlers():
        log.addHandler(handler)
        log.setLevel(logging.INFO)
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _fail(message: str, code: int = 1) -> None:
    print("error:", printable(" ".join(message.splitlines())), file=sys.stderr)
    sys.exit(code)
