harmonium_add_plugin(source table HOST layout.cpp numbers.cpp records.cpp sample.cpp table.cpp)
