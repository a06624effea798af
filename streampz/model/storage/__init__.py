"""How a model is stored: the file, its schema, and the migrations from earlier formats."""
