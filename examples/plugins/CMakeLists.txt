# Builds all the example plugins into one folder. Each is also a project of its own.
cmake_minimum_required(VERSION 3.25)
project(example_plugins LANGUAGES CXX)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
endif()
add_subdirectory(binomial)
add_subdirectory(denoising)
add_subdirectory(ring)
add_subdirectory(spike_slab)
add_subdirectory(tempered_transitions)
add_subdirectory(von_mises)
