# What needs no back end: configs, readers, preprocessors and files.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
harmonium_add_suite(host ${sources})
add_test(NAME host COMMAND host_tests)
