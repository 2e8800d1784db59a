add_executable(harmonium_bench bench.cpp)
target_link_libraries(harmonium_bench PRIVATE Harmonium::framework)
harmonium_compile_lightly(harmonium_bench)

find_package(Threads REQUIRED)
add_executable(harmonium_peak peak.cpp)
target_include_directories(harmonium_peak PRIVATE "${PROJECT_SOURCE_DIR}/plugins/backends")
target_link_libraries(harmonium_peak PRIVATE Harmonium::sdk Threads::Threads)

# A stranger's unit, outside the program's own plugin folder. The other examples are there for the static checks.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/example-plugins")
add_subdirectory("${PROJECT_SOURCE_DIR}/examples/plugins" example-plugins EXCLUDE_FROM_ALL)

add_dependencies(harmonium_bench harmonium_plugins harmonium_binomial harmonium_peak)
