find_package(PkgConfig REQUIRED)
pkg_check_modules(htslib QUIET IMPORTED_TARGET htslib)
if(NOT htslib_FOUND)
  message(STATUS "htslib is not found, so VCF files cannot be read")
  return()
endif()

harmonium_add_plugin(source vcf HOST vcf.cpp LIBRARIES PkgConfig::htslib)
