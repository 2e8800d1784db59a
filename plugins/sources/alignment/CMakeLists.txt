harmonium_add_plugin(source alignment HOST alignment.cpp formats.cpp lines.cpp phylip.cpp records.cpp sites.cpp)
