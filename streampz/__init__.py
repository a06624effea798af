"""Calibrated photometric redshift PDFs, for Kafka streams and for catalogues."""
