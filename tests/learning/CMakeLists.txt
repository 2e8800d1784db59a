# What samplers, statistics, optimizers and the training controls compute, against independent answers.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
harmonium_add_suite(learning ${sources})
add_test(NAME learning COMMAND learning_tests)
