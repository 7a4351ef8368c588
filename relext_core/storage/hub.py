"""A Hugging Face model's files come from a folder, the cache (with no network) or a download."""

import fnmatch
import os
from collections.abc import Sequence

from relext_core import storage
from relext_core.errors import RelextError
from relext_core.settings import MINILM

# The ready models were trained with these very files.
_REVISIONS = {MINILM: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"}
_DAY = 86_400  # seconds


class NotDownloaded(RelextError):
    """A model is unavailable. The message has the cause, to which a caller adds ways round it."""


def model_folder(name: str, needed: Sequence[str], optional: Sequence[str] = ()) -> str:
    """Return a local folder with the `needed` files, and any that match `optional`."""
    if os.path.isdir(path := os.path.expanduser(name)):
        return path
    import huggingface_hub as hub

    # A mirror may serve only the main branch, and an earlier download may be all there is.
    failures = []
    for revision in [_REVISIONS[name], "main"] if name in _REVISIONS else ["main"]:
        try:
            return _cached(name, revision, needed, optional) or _fetched(
                name, revision, needed, optional
            )
        except Exception as error:  # the client's network errors share no base class
            failures.append(error)
    if isinstance(failures[-1], hub.errors.GatedRepoError):
        raise NotDownloaded(
            f"{name} is gated. Accept its terms on its page at Hugging Face, and log in with "
            "`hf auth login`"
        ) from failures[-1]
    raise NotDownloaded(
        f"Cannot download {name} from {storage.shown(hub.constants.ENDPOINT)} "
        f"({type(failures[-1]).__name__}). Check the name and the network"
    ) from failures[-1]


def _cached(name: str, revision: str, needed: Sequence[str], optional: Sequence[str]) -> str:
    import huggingface_hub as hub

    files = [hub.try_to_load_from_cache(name, file, revision=revision) for file in needed]
    if not all(isinstance(file, str) for file in files):
        return ""
    folder = os.path.dirname(str(files[0]))
    others = set(os.listdir(folder)) - set(needed)  # none, if a download was cut short
    is_whole = not optional or any(fnmatch.filter(others, pattern) for pattern in optional)
    return folder if is_whole else ""


def _fetched(name: str, revision: str, needed: Sequence[str], optional: Sequence[str]) -> str:
    import huggingface_hub as hub

    # The client's sockets overflow on a timeout that is meant as "never".
    timeout = hub.constants.HF_HUB_ETAG_TIMEOUT = min(hub.constants.HF_HUB_ETAG_TIMEOUT, _DAY)
    try:
        # With no network, a download would try again for half a minute, and say so each time.
        hub.get_hf_file_metadata(
            hub.hf_hub_url(name, needed[0], revision=revision), timeout=timeout
        )
    except hub.errors.HfHubHTTPError as error:
        if error.response.status_code < 500 and error.response.status_code != 429:
            raise
    if optional:
        return hub.snapshot_download(name, revision=revision, allow_patterns=[*needed, *optional])
    # One at a time, which shows no bar in a log.
    paths = [hub.hf_hub_download(name, file, revision=revision) for file in needed]
    return os.path.dirname(paths[0])
