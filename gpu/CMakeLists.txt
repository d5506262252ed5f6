# The plans and the copy are plain C++, so they are built and tested everywhere.
if(RETICLE_HAVE_CUDA)
  reticle_library(gpu
    SOURCES cuda_backend.cc cuda_device.cc cuda_handles.cc cuda_lane.cc draw_kernel.cu draw_plan.cc
            fold_kernel.cu patch_kernel.cu product_kernels.cu product_plan.cc
            product_repair_kernel.cu product_runner.cc
            scan_kernels.cu scan_plan.cc slab_kernel.cu square_kernel.cu staging.cc
            streaming_copy.cc template_kernels.cu transpose_kernel.cu
    PUBLIC reticle::core
    PRIVATE CUDA::cudart_static)
  # Each kernel is compiled apart, so that its code does not depend on its neighbours.
  set_source_files_properties(draw_kernel.cu fold_kernel.cu patch_kernel.cu product_kernels.cu
                              product_repair_kernel.cu
                              scan_kernels.cu slab_kernel.cu square_kernel.cu template_kernels.cu
                              transpose_kernel.cu PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
else()
  reticle_library(gpu
    SOURCES cuda_absent.cc draw_plan.cc product_plan.cc scan_plan.cc streaming_copy.cc
    PUBLIC reticle::core)
endif()
