apiVersion: v2
name: streampz
description: Calibrated photometric redshift PDFs for the galaxies on a Kafka topic
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.27.0-0"
keywords: [astronomy, photo-z, kafka]
