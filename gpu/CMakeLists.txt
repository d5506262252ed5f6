# The plans and the copy are plain C++, so they are built and tested everywhere.
if(RETICLE_HAVE_CUDA)
  reticle_library(gpu
    SOURCES cuda_backend.cc cuda_device.cc cuda_handles.cc cuda_lane.cc draw_plan.cc product_plan.cc
            product_runner.cc scan_plan.cc staging.cc streaming_copy.cc
            kernels/draw.cu kernels/fold.cu kernels/patch.cu kernels/product_multiply.cu
            kernels/product_repair.cu kernels/scan.cu kernels/template_shared.cu kernels/square.cu
            kernels/template.cu kernels/transpose.cu
    PUBLIC reticle::core
    PRIVATE CUDA::cudart_static)
  # Each kernel is compiled apart, so that its code does not depend on its neighbours.
  set_source_files_properties(kernels/draw.cu kernels/fold.cu kernels/patch.cu
                              kernels/product_multiply.cu kernels/product_repair.cu kernels/scan.cu
                              kernels/template_shared.cu kernels/square.cu kernels/template.cu
                              kernels/transpose.cu PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
else()
  reticle_library(gpu
    SOURCES cuda_absent.cc draw_plan.cc product_plan.cc scan_plan.cc streaming_copy.cc
    PUBLIC reticle::core)
endif()
