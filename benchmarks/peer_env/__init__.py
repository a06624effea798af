"""The code that runs inside the peers' environment, where streampz is not installed."""
