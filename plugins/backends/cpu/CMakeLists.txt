find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(OpenBLAS REQUIRED IMPORTED_TARGET openblas)

harmonium_add_plugin(backend cpu
  HOST cpu.cpp amx.cpp blas_product.cpp hazards.cpp pattern.cpp prepared.cpp product.cpp queue.cpp rounding.cpp
       thread_pool.cpp
  LIBRARIES PkgConfig::OpenBLAS Threads::Threads)
# The inner loops are a few instructions long, and their speed would otherwise vary with their address.
target_compile_options(harmonium_cpu PRIVATE -falign-loops=32)
