# What runs on a back end, once for each CPU variant.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
harmonium_add_suite(numerics ${sources})

foreach(variant baseline avx2 avx512)
  add_test(NAME numerics.${variant} COMMAND numerics_tests)
  set_tests_properties(numerics.${variant} PROPERTIES ENVIRONMENT HARMONIUM_CPU=${variant}
                       SKIP_REGULAR_EXPRESSION "this processor has no variant \"${variant}\"")
endforeach()
