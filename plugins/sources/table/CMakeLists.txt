harmonium_add_plugin(source table HOST layout.cpp numbers.cpp records.cpp table.cpp)
