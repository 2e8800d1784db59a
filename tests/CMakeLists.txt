find_package(doctest REQUIRED)

add_library(harmonium_test_support STATIC support/main.cpp support/fixtures.cpp support/oracle.cpp)
target_include_directories(harmonium_test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(harmonium_test_support PUBLIC Harmonium::framework doctest::doctest)

# harmonium_add_suite(<name> <sources>...) builds bin/<name>_tests. Its sources are compiled lightly, since
# the work is done in the plugins.
function(harmonium_add_suite name)
  add_executable(${name}_tests ${ARGN})
  target_link_libraries(${name}_tests PRIVATE harmonium_test_support)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS -O1)
  add_dependencies(${name}_tests harmonium_plugins)
endfunction()

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
