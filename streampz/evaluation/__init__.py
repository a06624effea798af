"""How good a model's PDFs are, measured against spectroscopic redshifts."""
