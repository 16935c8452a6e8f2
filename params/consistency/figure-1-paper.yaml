from: study.yaml
