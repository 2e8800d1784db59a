find_package(doctest REQUIRED)

add_library(harmonium_test_support STATIC support/main.cpp support/fixtures.cpp support/oracle.cpp)
target_include_directories(harmonium_test_support PUBLIC "${CMAKE_CURRENT_SOURCE_DIR}")
target_link_libraries(harmonium_test_support PUBLIC Harmonium::framework doctest::doctest)
harmonium_compile_lightly(harmonium_test_support)

# harmonium_add_suite(<name> <sources>...) builds bin/<name>_tests. The work is done in the plugins, so a suite
# is optimised lightly, and it is one translation unit: file-local names must differ within it.
function(harmonium_add_suite name)
  add_executable(${name}_tests ${ARGN})
  target_link_libraries(${name}_tests PRIVATE harmonium_test_support)
  harmonium_compile_lightly(${name}_tests)
  set_target_properties(${name}_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  add_dependencies(${name}_tests harmonium_plugins)
endfunction()

# Never built here, since a test builds it against an install; this lets the static checks see it.
add_subdirectory("${PROJECT_SOURCE_DIR}/examples/embed" embed EXCLUDE_FROM_ALL)

file(GLOB lists CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(list IN LISTS lists)
  cmake_path(GET list PARENT_PATH folder)
  add_subdirectory("${folder}")
endforeach()
