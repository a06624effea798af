# ZTF's public alerts, with a model that needs no spectra. docs/walkthroughs.md has the steps, and your own file.
kafka:
  inputPattern: 'ztf_\d{8}_programid1'  # ZTF starts a topic each night.
  output: ztf-redshifts

config:
  format: ztf
  result_format: json

retrain:
  enabled: true
  catalog: ""
  recipe: ztf
  # With no spectra, the gate cannot compare a later release's model with this one's. Drop this if you add some.
  extraArgs: [--force]
