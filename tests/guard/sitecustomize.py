"""In the processes that tests start: fail a connection beyond this machine before it is made."""

import ipaddress
import sys


class LeftLoopback(BaseException):
    """Not an Exception, which a library would catch and retry."""


def require_loopback(event, arguments):
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    else:
        return
    try:
        allowed = host in (None, "localhost") or ipaddress.ip_address(host).is_loopback
    except ValueError:
        allowed = False
    if not allowed:
        raise LeftLoopback(f"a test reached for {host}")


if __name__ == "sitecustomize":
    sys.addaudithook(require_loopback)
