find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(OpenBLAS REQUIRED IMPORTED_TARGET openblas)

harmonium_add_plugin(backend cpu
  HOST cpu.cpp blas_product.cpp pattern.cpp panel_product.cpp thread_pool.cpp
  LIBRARIES PkgConfig::OpenBLAS Threads::Threads)
