from: mini.yaml
