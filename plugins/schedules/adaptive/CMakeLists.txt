harmonium_add_plugin(schedule adaptive adaptive.cpp)
