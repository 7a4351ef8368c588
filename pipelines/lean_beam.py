"""Beam, imported without the parts that a build never uses."""

import logging
import sys

__all__ = ["ModelHandler", "PipelineOptions", "RunInference", "beam"]

# RunInference's optional GPU manager imports torch, which takes seconds and half a gigabyte.
# Beam treats its ImportError as "not installed" and tries again if the manager is asked for.
_MANAGER = "apache_beam.ml.inference.model_manager"
_blocked = sys.modules.setdefault(_MANAGER, None) is None  # type: ignore[arg-type]
# Beam warns on import about cloud libraries that are missing.
_level = logging.root.manager.disable
logging.disable(logging.WARNING)
try:
    import apache_beam as beam
    from apache_beam.ml.inference.base import ModelHandler, RunInference
    from apache_beam.options.pipeline_options import PipelineOptions
finally:
    logging.disable(_level)
    if _blocked:
        del sys.modules[_MANAGER]
