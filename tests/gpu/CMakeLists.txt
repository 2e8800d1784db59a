# The cuda back end and the plugins' real PTX, on a mock of the CUDA runtime and of cuBLAS.
if(NOT TARGET harmonium_cuda)
  add_test(NAME gpu COMMAND sh -c "printf 'skipped, since '; cat \"$0\"; exit 77"
                            "${PROJECT_BINARY_DIR}/${HARMONIUM_PLUGIN_FOLDER}/backend.cuda.absent")
  set_tests_properties(gpu PROPERTIES SKIP_RETURN_CODE 77)
  return()
endif()

# They lie as wheels do in site-packages, and the plugin finds cuBLAS by the search path of the installed one.
set(packages "${PROJECT_BINARY_DIR}/mock-gpu")
set(plugin_folder "${packages}/harmonium/${HARMONIUM_PLUGIN_FOLDER}")
get_target_property(cublas_wheel harmonium_cuda CUBLAS_WHEEL)
get_target_property(cuda_major harmonium_cuda CUDA_MAJOR)
get_target_property(search_path harmonium_cuda INSTALL_RPATH)

file(GLOB sources CONFIGURE_DEPENDS mock/*.cpp)
list(FILTER sources EXCLUDE REGEX "/cublas\\.cpp$")
add_library(harmonium_mock_gpu SHARED ${sources})
add_library(harmonium_mock_cublas SHARED mock/cublas.cpp)
target_link_libraries(harmonium_mock_cublas PRIVATE harmonium_mock_gpu)
set_target_properties(harmonium_mock_cublas PROPERTIES OUTPUT_NAME cublas SOVERSION ${cuda_major}
                                                       LIBRARY_OUTPUT_DIRECTORY "${packages}/${cublas_wheel}")
include(CheckCXXCompilerFlag)
check_cxx_compiler_flag(-march=native HARMONIUM_HAS_NATIVE_FLAG)
foreach(mock harmonium_mock_gpu harmonium_mock_cublas)
  target_link_libraries(${mock} PRIVATE Harmonium::sdk harmonium_cuda_headers)
  # A register is read as any type. The mock stays on the machine that has built it, whose vectors carry a warp.
  target_compile_options(${mock} PRIVATE -fno-strict-aliasing -fno-semantic-interposition
                                         $<$<BOOL:${HARMONIUM_HAS_NATIVE_FLAG}>:-march=native>)
endforeach()

harmonium_add_plugin(backend cuda_on_mock HOST "${PROJECT_SOURCE_DIR}/plugins/backends/cuda/cuda.cpp"
                     LIBRARIES harmonium_cuda_parts harmonium_mock_gpu)
set_target_properties(harmonium_cuda_on_mock PROPERTIES OUTPUT_NAME backend.cuda EXPORT_COMPILE_COMMANDS OFF
                                                        LIBRARY_OUTPUT_DIRECTORY "${plugin_folder}"
                                                        BUILD_RPATH "${search_path}")
add_dependencies(harmonium_cuda_on_mock harmonium_mock_cublas)
if(TARGET harmonium_python)
  add_dependencies(harmonium_python harmonium_cuda_on_mock)
endif()

harmonium_add_suite(gpu device_test.cpp ptx_test.cpp ../backend/rig.cpp ../backend/target.cpp)
harmonium_add_kernels(gpu_tests ../backend/kernels.cpp)
target_link_libraries(gpu_tests PRIVATE harmonium_cuda_parts harmonium_mock_gpu)
# nvcc would cut a definition at its commas.
string(REPLACE "," "+" targets "${HARMONIUM_GPU_TARGETS}")
target_compile_definitions(gpu_tests PRIVATE MOCK_PLUGIN_FOLDER="${plugin_folder}" GPU_TARGETS="${targets}")
set_target_properties(gpu_tests PROPERTIES BUILD_RPATH "${packages}/${cublas_wheel}")
add_dependencies(gpu_tests harmonium_cuda_on_mock)

# Unlike a RUNPATH, an RPATH goes before a real cuBLAS on the LD_LIBRARY_PATH.
target_link_options(harmonium_cuda_on_mock PRIVATE LINKER:--disable-new-dtags)
target_link_options(gpu_tests PRIVATE LINKER:--disable-new-dtags)

add_test(NAME gpu.device COMMAND gpu_tests)
add_test(NAME gpu.conformance COMMAND backend_tests)
add_test(NAME gpu.check COMMAND harmonium check --all --backend cuda --threads 1)
set_tests_properties(gpu.conformance gpu.check PROPERTIES
                     ENVIRONMENT "HARMONIUM_TEST_BACKEND=cuda;HARMONIUM_PLUGIN_PATH=${plugin_folder}")
# It is the longest of all tests, so it starts first.
set_tests_properties(gpu.check PROPERTIES COST 1000)
