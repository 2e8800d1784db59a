harmonium_add_plugin(penalty log_penalty log_penalty.cpp)
