"""People's verdicts are applied to evidence here, and the facts to ask them about are chosen."""
