# Builds and tests Harmonium from conda-forge alone, without root. See docs/install.md.
name: harmonium
channels:
  - conda-forge
  - nodefaults
dependencies:
  - cxx-compiler
  - binutils
  - cmake >=3.25
  - ninja
  - pkg-config
  - libboost-devel
  - eigen >=3.3,<4
  - openblas
  - fmt
  - nlohmann_json
  - zlib
  - libpng
  - libjpeg-turbo
  - libmatio
  - hdf5
  - libzip
  # for the tests
  - bzip2
  - doctest
  - git
  - h5py
  - make
  - numpy
  - pytest
  - scipy
  - xz
