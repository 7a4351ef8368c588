"""People's verdicts are asked for, written down and compared with a build here, without HTTP."""
