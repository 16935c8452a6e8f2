from: study.yaml
only:
  regime: 100k
