"""Files become documents or tagged sentences here. `formats` lists the readers."""
