file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
add_library(pantile_lib STATIC ${sources})
target_include_directories(pantile_lib PUBLIC ${PROJECT_SOURCE_DIR})
# Fused multiply-adds would make the bits of a reduction depend on the processor. Without traps, selects vectorise.
target_compile_options(pantile_lib PRIVATE -ffp-contract=off -fno-trapping-math)
# Gathering a lane's tokens into a vector costs more than storing each.
set_source_files_properties(codec/inflate.c codec/unzstd/streams.c PROPERTIES COMPILE_OPTIONS -fno-tree-slp-vectorize)
target_compile_definitions(pantile_lib PRIVATE PT_HAVE_LIBDEFLATE=$<TARGET_EXISTS:pantile_deflate>
                                               PT_HAVE_LZ4=$<TARGET_EXISTS:pantile_lz4>)
target_link_libraries(pantile_lib PUBLIC pantile_zstd pantile_blosc pantile_isal Threads::Threads m
                      $<TARGET_NAME_IF_EXISTS:pantile_deflate> $<TARGET_NAME_IF_EXISTS:pantile_lz4>)
set_source_files_properties(strings/pattern.c strings/regex.c
                            PROPERTIES COMPILE_DEFINITIONS PT_HAVE_PCRE2=$<TARGET_EXISTS:pantile_pcre2-8>)
target_link_libraries(pantile_lib PUBLIC $<TARGET_NAME_IF_EXISTS:pantile_pcre2-8>)
