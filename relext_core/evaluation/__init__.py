"""Models are scored and calibrated on labelled pairs here."""
