"""Files to pairs. `formats` picks a reader; `pairs` checks what it gives and pairs the mentions."""
