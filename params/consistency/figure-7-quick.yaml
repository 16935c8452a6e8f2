from: quick.yaml
only:
  regime: 40M
  agent: der
  game: Gopher
