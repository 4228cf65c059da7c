find_package(OpenSSL 3 QUIET)
if(NOT OpenSSL_FOUND)
  gort_missing("OpenSSL 3" "gort-tls")
  return()
endif()

gort_add_module(tls DESCRIPTION "TLS for gort, on OpenSSL"
  SOURCES buffers.c connection.c reader.c stream.c trust.c writer.c
  HEADERS gort-tls.h
  LIBRARIES OpenSSL::SSL OpenSSL::Crypto
  PACKAGES OpenSSL
  PC_REQUIRES libssl libcrypto)
