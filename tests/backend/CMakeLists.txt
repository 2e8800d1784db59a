# One suite for every back end. HARMONIUM_TEST_BACKEND chooses which, and one that is not there is a skip.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/kernels\\.cpp$")
harmonium_add_suite(backend ${sources})
harmonium_add_kernels(backend_tests kernels.cpp)
target_link_libraries(backend_tests PRIVATE harmonium_device_backend)
if(HARMONIUM_DEVICE_CODE AND HARMONIUM_NVCC)
  set_property(SOURCE stand_in.cpp APPEND PROPERTY COMPILE_DEFINITIONS HARMONIUM_HAS_FATBINS)
endif()

foreach(target baseline avx2 avx512 stand-in cuda)
  add_test(NAME backend.${target} COMMAND backend_tests)
  set_tests_properties(backend.${target} PROPERTIES ENVIRONMENT HARMONIUM_TEST_BACKEND=${target} SKIP_RETURN_CODE 77)
endforeach()
