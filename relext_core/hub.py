"""A Hugging Face model's files: from a folder, from the cache with no network, or downloaded."""

import os
from collections.abc import Sequence

from relext_core import storage
from relext_core.errors import RelextError


class NotDownloaded(RelextError):
    """Its message has the cause, to which a caller adds the ways round it."""


def model_folder(name: str, needed: Sequence[str], optional: Sequence[str] = ()) -> str:
    if os.path.isdir(path := os.path.expanduser(name)):
        return path
    import huggingface_hub as hub

    try:
        files = [hub.try_to_load_from_cache(name, file) for file in needed]
        if all(isinstance(file, str) for file in files):
            return os.path.dirname(str(files[0]))
        # A download would try again for half a minute, and say so each time.
        hub.get_hf_file_metadata(hub.hf_hub_url(name, needed[0]))
        if optional:
            return hub.snapshot_download(name, allow_patterns=[*needed, *optional])
        paths = [hub.hf_hub_download(name, file) for file in needed]  # which shows no bar in a log
        return os.path.dirname(paths[0])
    except Exception as error:  # the client's network errors share no base class
        raise NotDownloaded(
            f"Cannot download {name} from {storage.shown(hub.constants.ENDPOINT)} "
            f"({type(error).__name__}). Check the name and the network"
        ) from error
