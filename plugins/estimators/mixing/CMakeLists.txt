harmonium_add_plugin(estimator mixing HOST mixing.cpp autocorrelation.cpp gradients.cpp modes.cpp)
