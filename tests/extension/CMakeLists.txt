# `cukiln build` on a GPU. What needs none is in ../cli/test_build*.py and ../unit/toolkit.
add_test(NAME gpu_extension COMMAND ${CUKILN_TEST_PYTHON} ${CMAKE_CURRENT_SOURCE_DIR}/test_gpu.py
                                    ${PROJECT_BINARY_DIR})
set_tests_properties(gpu_extension PROPERTIES SKIP_RETURN_CODE 77 TIMEOUT 1200 LABELS gpu
                     DISABLED $<NOT:$<BOOL:${CUKILN_TEST_PYTHON}>>)

# Only users compile the runtime, and with warnings off. This keeps it free of them with the headers
# of each major version, and gives the linters their commands.
file(GLOB runtime CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/cudart/*.c)
foreach(version 13.0 12.9 11.8)
  file(GLOB headers CONFIGURE_DEPENDS ${CUKILN_TEST_NVRTCS}/${version}/nvidia/*/include)
  if(headers AND (NOT CUKILN_SANITIZE AND NOT CUKILN_FUZZ OR version EQUAL 13.0))
    add_library(cudart_${version} OBJECT ${runtime})
    target_include_directories(cudart_${version} SYSTEM PRIVATE ${headers})
    target_include_directories(cudart_${version} PRIVATE ${PROJECT_SOURCE_DIR}/include)
    # nvcc's own code declares the functions that it calls.
    target_compile_options(cudart_${version} PRIVATE -O0 -Wno-missing-prototypes
                           -Wno-deprecated-declarations)
  endif()
endforeach()
