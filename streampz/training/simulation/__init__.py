"""The forward model: galaxies, quasars and stars in any filters, with any survey's noise."""
