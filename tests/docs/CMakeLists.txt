# The manual: its links, the pages that follow the source, and every listing in it.

gort_add_tests(contract SOURCES contract.c)

# These use an installation, as the install tests do, and are the same in every kind of build.
if(NOT GORT_TESTS_NATIVE OR NOT GORT_INSTALL OR NOT GORT_SHARED)
  return()
endif()

find_program(PYTHON_PROGRAM python3)
find_program(PKG_CONFIG_PROGRAM pkg-config)
find_program(GIT_PROGRAM git)
find_program(OPENSSL_PROGRAM openssl)
find_program(GO_PROGRAM NAMES $ENV{GO} go)
if(NOT PYTHON_PROGRAM OR NOT PKG_CONFIG_PROGRAM)
  gort_missing("python3 and pkg-config" "the tests of the manual")
  return()
endif()

set(environment "CC=${CMAKE_C_COMPILER}" "CMAKE=${CMAKE_COMMAND}" "BUILD=${PROJECT_BINARY_DIR}"
  "LIBDIR=${CMAKE_INSTALL_LIBDIR}" "GO=${GO_PROGRAM}" PYTHONDONTWRITEBYTECODE=1)
if(CMAKE_CXX_COMPILER)
  list(APPEND environment "CXX=${CMAKE_CXX_COMPILER}")
endif()

# Adds the test docs.<name>, which runs one class of a script.
function(gort_add_docs_test name script class)
  add_test(NAME docs.${name}
    COMMAND "${PYTHON_PROGRAM}" "${CMAKE_CURRENT_SOURCE_DIR}/${script}" --verbose ${class})
  set_tests_properties(docs.${name} PROPERTIES
    TIMEOUT 300 LABELS install ENVIRONMENT "${environment}")
endfunction()

gort_add_docs_test(links test_pages.py Links)
gort_add_docs_test(follow_the_source test_pages.py FollowTheSource)
gort_add_docs_test(listings test_listings.py Listings)
gort_add_docs_test(tutorial test_tutorial.py Tutorial)
if(GIT_PROGRAM)
  gort_add_docs_test(readme test_listings.py Readme)
else()
  gort_missing(git "the test docs.readme")
endif()
if(TARGET gort::tls AND OPENSSL_PROGRAM)
  gort_add_docs_test(tls test_listings.py TlsClient)
else()
  gort_missing(OpenSSL "the test docs.tls")
endif()
# As for the benchmarks, Go is never required.
if(GO_PROGRAM)
  gort_add_docs_test(go test_listings.py GoPrograms)
endif()
