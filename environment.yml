# The environment of the published run. From this folder: conda env create -f environment.yml
name: penlogit
channels:
  - conda-forge
dependencies:
  - python=3.15
  - pip
  - pip:
      - --constraint requirements-lock.txt
      - --editable .
