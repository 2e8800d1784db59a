# What needs no back end: configs, readers, preprocessors and files.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
harmonium_add_suite(host ${sources})
add_test(NAME host COMMAND host_tests)
find_package(ZLIB REQUIRED)
target_link_libraries(host_tests PRIVATE ZLIB::ZLIB)
if(TARGET harmonium_mat)
  set_property(SOURCE binary_readers_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS HARMONIUM_HAS_MAT)
endif()
