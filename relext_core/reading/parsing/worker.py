"""This is a parser's own process, where a crash, a hang or a memory bomb costs only one file."""

import importlib
import os
import resource
import signal
from contextlib import suppress

import orjson

from relext_core.processes import own_pipes
from relext_core.reading.parsing.document import MOST_TEXT, Document, Unreadable, too_large


def _parsed(parser: str, data: bytes, memory: int) -> Document:
    parse = importlib.import_module(parser).parse  # a missing library is no fault of the file's
    try:
        document = parse(data)
        if not (document.paragraphs or document.problem):
            raise Unreadable("the file has no text. Check that it was saved whole")
        if sum(map(len, document.paragraphs)) > MOST_TEXT:
            raise too_large("its text", f"{MOST_TEXT >> 20} million characters")
    except Unreadable as error:
        return Document(problem=str(error))
    except MemoryError:
        return Document(problem=str(too_large("the memory to read it", f"{memory >> 20} MB")))
    except Exception as error:  # the libraries' errors for damaged files share no base class
        return Document(problem=f"the file is damaged ({type(error).__name__}). Save it again")
    return document


def serve() -> None:
    """Answer each request with a document."""
    requests, answers = own_pipes()
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # each thread's buffer would count as memory
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with suppress(EOFError, BrokenPipeError):
        while True:
            order, _, data = requests.recv_bytes().partition(b"\n")
            parser, seconds, memory = orjson.loads(order)
            with suppress(ValueError, OSError):  # a lower limit is set already, or none can be
                resource.setrlimit(resource.RLIMIT_DATA, (memory, resource.RLIM_INFINITY))
            # This counts processor time, so a busy machine rejects no file that an idle one reads.
            signal.setitimer(signal.ITIMER_PROF, seconds)
            try:
                answer: object = list(_parsed(parser, data, memory))
            except ImportError as error:
                answer = str(error)
            answers.send_bytes(orjson.dumps(answer))
