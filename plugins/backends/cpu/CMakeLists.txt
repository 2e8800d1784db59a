find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(OpenBLAS REQUIRED IMPORTED_TARGET openblas)

harmonium_add_plugin(backend cpu
  HOST cpu.cpp blas_product.cpp multiplier.cpp pattern.cpp product.cpp thread_pool.cpp gradient.cpp
       packed_weights.cpp sweeps.cpp units.cpp
  LIBRARIES PkgConfig::OpenBLAS Threads::Threads)
# The inner loops are a few instructions long, and their speed would otherwise vary with their address.
target_compile_options(harmonium_cpu PRIVATE -falign-loops=32)
# Vectors pass by value only between functions that are always inlined.
target_compile_options(harmonium_cpu PRIVATE -Wno-psabi)
