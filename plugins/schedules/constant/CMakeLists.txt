harmonium_add_plugin(schedule constant HOST constant.cpp)
