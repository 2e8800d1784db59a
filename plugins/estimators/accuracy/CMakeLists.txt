harmonium_add_plugin(estimator accuracy HOST accuracy.cpp)
