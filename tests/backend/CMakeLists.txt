# One suite for every back end. HARMONIUM_TEST_BACKEND chooses which, and one that is not there is a skip.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/kernels\\.cpp$")
harmonium_add_suite(backend ${sources})
harmonium_add_kernels(backend_tests kernels.cpp)
set_property(SOURCE kernels.cpp PROPERTY COMPILE_OPTIONS ${HARMONIUM_OPTIMISATION})

# ../gpu runs it once more, on the mock.
foreach(target baseline avx2 avx512 cuda)
  add_test(NAME backend.${target} COMMAND backend_tests)
  set_tests_properties(backend.${target} PROPERTIES ENVIRONMENT HARMONIUM_TEST_BACKEND=${target} SKIP_RETURN_CODE 77)
endforeach()
