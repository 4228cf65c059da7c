find_package(CURL 7.87 QUIET)
if(NOT CURL_FOUND)
  gort_missing("libcurl 7.87" "gort-curl")
  return()
endif()

gort_add_module(curl DESCRIPTION "libcurl transfers that park"
  SOURCES perform.c session.c idle_sessions.c table.c
  HEADERS gort-curl.h
  LIBRARIES CURL::libcurl
  PACKAGES CURL
  PC_REQUIRES libcurl)
