# What `./dev package wheel` compiles in. GCC 12 is the oldest that serves, so that any later one can build plugins
# against the wheel. Python 3.12 is the first whose stable ABI nanobind can use, and later builds of Boost need a newer
# libstdc++ than manylinux_2_28 has.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_impl_linux-64 12.*
  - sysroot_linux-64 2.28.*
  - python 3.12.*
  - pip
  - cmake >=3.25,<4
  - ninja
  - make
  - autoconf
  - automake
  - libtool
  - pkg-config
  - boost-cpp 1.78.*
  - eigen >=3.3,<4
  - openblas
  - fmt
  - nlohmann_json
  - zlib
  - libaec
  - libpng
  - libjpeg-turbo
  - cuda-version 12.8.*
  - cuda-nvcc-impl
  - cuda-cudart-static
  - libcublas-dev
