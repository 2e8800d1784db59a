find_package(PkgConfig REQUIRED)
pkg_check_modules(hdf5 QUIET IMPORTED_TARGET hdf5)
if(NOT hdf5_FOUND)
  message(STATUS "HDF5 is not found, so its files cannot be read")
  return()
endif()

harmonium_add_plugin(source hdf5
  HOST hdf5.cpp attributes.cpp contents.cpp library.cpp packing.cpp sparse_matrix.cpp stored_array.cpp
  LIBRARIES PkgConfig::hdf5)
