harmonium_add_plugin(schedule linear HOST linear.cpp)
