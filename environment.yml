# The same pinned stack for conda users. From the checkout: conda env create -f environment.yml
name: retune
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev]
