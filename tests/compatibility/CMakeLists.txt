# Each folder here is a release's: its runs must still open, its configs run, and its documented sources
# build. tests/cli/test_compatibility.py tries them, and `freeze` writes the runs of a new folder.
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/frozen/baseline")
harmonium_add_plugin(model frozen_baseline HOST 0.2/baseline/baseline.cpp)
harmonium_compile_lightly(harmonium_frozen_baseline)

file(GLOB programs CONFIGURE_DEPENDS */sources/program.cpp)
foreach(program IN LISTS programs)
  cmake_path(GET program PARENT_PATH sources)
  cmake_path(GET sources PARENT_PATH folder)
  cmake_path(GET folder FILENAME release)
  set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/frozen/${release}")
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")

  add_executable(frozen_${release} "${program}")
  target_link_libraries(frozen_${release} PRIVATE Harmonium::engine)
  harmonium_compile_lightly(frozen_${release})

  file(GLOB plugins CONFIGURE_DEPENDS "${sources}/*.cpp")
  list(REMOVE_ITEM plugins "${program}")
  foreach(plugin IN LISTS plugins)
    cmake_path(GET plugin STEM kind)
    harmonium_add_plugin(${kind} frozen_${kind}_${release} HOST "${plugin}")
    set_target_properties(harmonium_frozen_${kind}_${release} PROPERTIES OUTPUT_NAME ${kind}.frozen_${kind})
    harmonium_compile_lightly(harmonium_frozen_${kind}_${release})
  endforeach()
endforeach()
