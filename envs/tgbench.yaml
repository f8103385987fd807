channels:
  - conda-forge
dependencies:
  - python=3.14
  - pip
  - pip:
      # Snakemake installs from a copy of this file in .snakemake/conda, so ../.. is the checkout.
      - --constraint ../../constraints.txt
      - --editable ../..
