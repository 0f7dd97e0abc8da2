# Debian's own package file for libzip fails unless zipcmp, zipmerge and ziptool are installed too.
include(${CMAKE_CURRENT_LIST_DIR}/PlainLibrary.cmake)
wengert_find_plain_library(libzip zip.h zip)
