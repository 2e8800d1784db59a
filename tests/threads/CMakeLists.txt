# Threads, and the limits that decide their number.
find_package(Threads REQUIRED)
add_executable(threads_tests threads_test.cpp control_groups_test.cpp ../support/main.cpp
                             "${PROJECT_SOURCE_DIR}/plugins/backends/cpu/thread_pool.cpp")
target_include_directories(threads_tests PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(threads_tests PRIVATE Harmonium::engine doctest::doctest Threads::Threads)
harmonium_compile_lightly(threads_tests)
add_dependencies(threads_tests harmonium_plugins)
add_test(NAME threads COMMAND threads_tests)
