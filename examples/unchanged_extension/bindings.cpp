#include <torch/csrc/utils/pybind.h>

at::Tensor bucket_sums(const at::Tensor &values, const at::Tensor &buckets, int64_t count,
                       int threads);

PYBIND11_MODULE(TORCH_EXTENSION_NAME, module)
{
    module.def("bucket_sums", &bucket_sums, pybind11::arg("values"), pybind11::arg("buckets"),
               pybind11::arg("count"), pybind11::arg("threads") = 256);
}
