roarkv_library(protocol)
