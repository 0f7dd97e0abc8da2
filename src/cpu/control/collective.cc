#include "cpu/kernel.h"

namespace wengert::kernels {
namespace {

class CollectiveKernel final : public Kernel {
 public:
  CollectiveKernel(const prim::Collective& op, const Request& request)
      : stage_(op.stage),
        message_(op.message({request.inputs[0].shape, request.inputs[0].dtype})),
        target_(static_cast<int>(request.inputs.size())) {
    parts = {1};
  }

  void run(const Task& task) const override {
    using Stage = prim::Collective::Stage;
    Transport& transport = *joined_transport();
    if (stage_ != Stage::finish) transport.start(message_, task.operands[0], task.operands[target_]);
    if (stage_ == Stage::start) return;
    transport.agree(message_);
    transport.finish(task.operands[target_]);
  }

 private:
  prim::Collective::Stage stage_;
  Message message_;
  int target_;
};

}  // namespace

std::unique_ptr<Kernel> make_kernel(const prim::Collective& collective, const Request& request) {
  return std::make_unique<CollectiveKernel>(collective, request);
}

}  // namespace wengert::kernels
