find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS bindings/*.cpp)
nanobind_add_module(harmonium_python STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN harmonium ${sources})
target_link_libraries(harmonium_python PRIVATE harmonium_framework)
harmonium_compile_lightly(harmonium_python)
set_target_properties(harmonium_python PROPERTIES OUTPUT_NAME core UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
# Our warnings are for our own code.
foreach(library IN ITEMS nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    target_compile_options(${library} PRIVATE -w)
    set_target_properties(${library} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  endif()
endforeach()
add_dependencies(harmonium_python harmonium harmonium_engine harmonium_plugins)

# The package's folder is an install's prefix. From one folder below it, the module finds the plugins as bin/ does.
install(TARGETS harmonium_python DESTINATION _native COMPONENT python EXCLUDE_FROM_ALL)
