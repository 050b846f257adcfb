# Nearly all of the server's time goes to ggml's arithmetic, so that is the only part that is optimised.
add_compile_options(-O3)

# The rest builds faster if the standard headers are parsed once, and not again for each file.
function(precompile_standard_headers)
    foreach(target llama llama-common mtmd server-context)
        foreach(header algorithm filesystem fstream functional map memory random regex set sstream thread unordered_map)
            target_precompile_headers(${target} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:<${header}$<ANGLE-R>>")
        endforeach()
    endforeach()
endfunction()
cmake_language(DEFER DIRECTORY ${CMAKE_SOURCE_DIR} CALL precompile_standard_headers)
