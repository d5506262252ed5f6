# The plans and the copy are plain C++, so they are built and tested everywhere.
set(plain draw_plan.cc product_plan.cc scan_plan.cc streaming_copy.cc)
if(RETICLE_HAVE_CUDA)
  set(kernels adjoint.cu adjoint_product.cu
              blend.cu draw.cu fold.cu gather.cu patch.cu product_check.cu product_few.cu
              product_integers.cu product_multiply.cu product_pack.cu product_repair.cu scan.cu
              sparse.cu square.cu survey.cu template.cu template_shared.cu)
  list(TRANSFORM kernels PREPEND kernels/)
  reticle_library(gpu
    SOURCES adjoint_runner.cc
            callers_memory.cc cuda_backend.cc cuda_device.cc cuda_handles.cc cuda_lane.cc
            frame_feed.cc product_runner.cc scan_runner.cc sparse_runner.cc staging.cc
            view_blender.cc ${plain} ${kernels}
    PUBLIC reticle::core
    PRIVATE CUDA::cudart_static)
  # Each kernel is compiled apart, so that its code does not depend on its neighbours.
  set_source_files_properties(${kernels} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
else()
  reticle_library(gpu SOURCES cuda_absent.cc ${plain} PUBLIC reticle::core)
endif()
