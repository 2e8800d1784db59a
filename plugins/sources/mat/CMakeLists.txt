find_path(MATIO_INCLUDE_DIR matio.h)
find_library(MATIO_LIBRARY matio)
find_package(ZLIB REQUIRED)
if(NOT MATIO_INCLUDE_DIR OR NOT MATIO_LIBRARY)
  message(STATUS "matio is not found, so MATLAB files cannot be read")
  return()
endif()

# The plugin opens matio by the name of the major version whose header it saw, such as libmatio.so.11.
file(REAL_PATH "${MATIO_LIBRARY}" library)
string(REGEX REPLACE "(\\.so\\.[0-9]+).*" "\\1" library "${library}")
harmonium_add_plugin(source mat HOST mat.cpp mat_file.cpp verify.cpp LIBRARIES ZLIB::ZLIB ${CMAKE_DL_LIBS})
target_include_directories(harmonium_mat SYSTEM PRIVATE "${MATIO_INCLUDE_DIR}")
target_compile_definitions(harmonium_mat PRIVATE MATIO_PATH="${library}")
