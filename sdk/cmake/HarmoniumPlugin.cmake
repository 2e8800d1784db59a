# harmonium_add_plugin(<kind> <name> <sources>... [HOST <sources>...] [LIBRARIES <targets>...])
#
# Builds the library <kind>.<name>.so as the target harmonium_<name>. Where nvcc is found, each source is
# also compiled for the GPU. Sources after HOST are not: list there what has no kernels, or includes headers
# that nvcc cannot read.

# Such as 12.8, or 0 for a program that tells none.
function(harmonium_nvcc_release result nvcc)
  execute_process(COMMAND "${nvcc}" --version OUTPUT_VARIABLE version ERROR_QUIET)
  if(version MATCHES "release ([0-9]+\\.[0-9]+)")
    set(${result} ${CMAKE_MATCH_1} PARENT_SCOPE)
  else()
    set(${result} 0 PARENT_SCOPE)
  endif()
endfunction()

# Distributions and clusters often have an nvcc that is too old, or that refuses the machine's compiler.
function(harmonium_nvcc_is_usable result candidate)
  harmonium_nvcc_release(release "${candidate}")
  if(release VERSION_LESS 12.8)
    set(flaw "is of CUDA ${release}, and 12.8 or later is needed")
    message(STATUS "${candidate} is passed over, since it ${flaw}")
  else()
    set(probe "${CMAKE_BINARY_DIR}/CMakeFiles/harmonium_probe.cu")
    file(WRITE "${probe}" "#include <span>\n__global__ void probe() {}\n")
    execute_process(COMMAND "${candidate}" -std=c++20 -ptx -o "${probe}.ptx" "${probe}"
                    RESULT_VARIABLE status OUTPUT_QUIET ERROR_VARIABLE complaint)
    if(status EQUAL 0)
      return()
    endif()
    set(flaw "cannot compile C++20 with the host's compiler")
    message(WARNING "${candidate} is passed over, since it ${flaw}:\n${complaint}")
  endif()
  set_property(GLOBAL PROPERTY HARMONIUM_NVCC_FLAW "${candidate} ${flaw}")
  set(${result} FALSE PARENT_SCOPE)
endfunction()

option(HARMONIUM_DEVICE_CODE "Compile kernels for NVIDIA GPUs where a usable nvcc is found" ON)
set(HARMONIUM_GPU_ARCHITECTURES 70 75 80 90 100 120 CACHE STRING
    "The compute capabilities that get machine code; for any other, the driver compiles the kernels' PTX")
if(HARMONIUM_DEVICE_CODE)
  find_program(HARMONIUM_NVCC nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin
               VALIDATOR harmonium_nvcc_is_usable)
endif()

if(HARMONIUM_DEVICE_CODE AND HARMONIUM_NVCC)
  block()
    harmonium_nvcc_release(release "${HARMONIUM_NVCC}")
    # CUDA 13 has dropped the V100.
    set(oldest 75)
    if(release VERSION_LESS 13)
      set(oldest 70)
    endif()
    set(targets)
    foreach(architecture IN LISTS HARMONIUM_GPU_ARCHITECTURES)
      if(architecture GREATER_EQUAL oldest)
        list(APPEND targets sm_${architecture})
      endif()
    endforeach()
    list(APPEND targets compute_${oldest})
    list(JOIN targets "," targets)
    set(HARMONIUM_OLDEST_GPU ${oldest} CACHE INTERNAL "")
    set(HARMONIUM_GPU_TARGETS ${targets} CACHE INTERNAL "")
  endblock()
endif()

# harmonium_add_kernels(<target> <sources>...) adds sources with kernels to any target that links the SDK.
function(harmonium_add_kernels target)
  target_sources(${target} PRIVATE ${ARGN})
  if(NOT HARMONIUM_DEVICE_CODE OR NOT HARMONIUM_NVCC)
    return()
  endif()
  set(includes "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  set(definitions "$<TARGET_PROPERTY:${target},COMPILE_DEFINITIONS>")
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source OUTPUT_VARIABLE path)
    cmake_path(GET source STEM stem)
    string(MAKE_C_IDENTIFIER "${target}_${stem}_device_code" symbol)
    set(fatbin "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.fatbin")
    set(embedding "${CMAKE_CURRENT_BINARY_DIR}/${symbol}.cpp")
    # One PTX serves all targets, so nvcc parses the file once. Without the -Werror, nvcc only warns of a function that
    # lacks HM_FN, and drops its result. Toolkits differ in how they compress PTX unless they are told.
    add_custom_command(
      OUTPUT "${fatbin}"
      COMMAND "${HARMONIUM_NVCC}" -x cu -std=c++20 -fatbin -O3 --compress-mode=speed -Wno-deprecated-gpu-targets
              "-gencode=arch=compute_${HARMONIUM_OLDEST_GPU},code=[${HARMONIUM_GPU_TARGETS}]"
              -Werror cross-execution-space-call -diag-suppress 177
              "-I$<JOIN:${includes},;-I>" "$<$<BOOL:${definitions}>:-D$<JOIN:${definitions},;-D>>"
              -MD -MF "${fatbin}.d" -o "${fatbin}" "${path}"
      DEPENDS "${path}"
      DEPFILE "${fatbin}.d"
      COMMENT "Compiling the device code of ${source}"
      COMMAND_EXPAND_LISTS VERBATIM)
    configure_file("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/device_code.cpp.in" "${embedding}" @ONLY)
    target_sources(${target} PRIVATE "${embedding}" "${fatbin}")
    set_property(SOURCE "${embedding}" APPEND PROPERTY OBJECT_DEPENDS "${fatbin}")
    set_property(SOURCE "${source}" APPEND PROPERTY COMPILE_DEFINITIONS "HARMONIUM_DEVICE_CODE=${symbol}")
  endforeach()
endfunction()

function(harmonium_add_plugin kind name)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "HOST;LIBRARIES")
  set(target harmonium_${name})
  add_library(${target} MODULE ${arg_HOST})
  target_link_libraries(${target} PRIVATE Harmonium::sdk ${arg_LIBRARIES})
  target_link_options(${target} PRIVATE LINKER:--gc-sections LINKER:--as-needed)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME "${kind}.${name}" CXX_VISIBILITY_PRESET hidden
                                             VISIBILITY_INLINES_HIDDEN ON)
  if(arg_UNPARSED_ARGUMENTS)
    harmonium_add_kernels(${target} ${arg_UNPARSED_ARGUMENTS})
  endif()
endfunction()
