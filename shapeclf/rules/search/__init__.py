"""The parts of the rule search that `shapeclf.rules.evolve` puts together."""
