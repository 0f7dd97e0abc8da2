#include "wengert/tensor/tree_math.h"

#include "tensor/operands.h"
#include "wengert/tensor/create.h"
#include "wengert/tensor/rearrange.h"
#include "wengert/tensor/reduce.h"

namespace wengert::detail {
namespace {

void for_each_trained_pair(TreeRef a, TreeRef b, FunctionRef<void(Tensor&, const Tensor&)> visit) {
  check_same_structure(a, b);
  const Tensors partners = leaves(b);
  auto partner = partners.begin();
  for_each_leaf(a, [&](Tensor& tensor, const Leaf& leaf) {
    const Tensor& other = *partner++;
    if (!tree::is_trained(tensor, leaf)) return;
    if (tensor.shape() != other.shape()) {
      fail(ErrorKind::shape, "\"{}\" is {} in one tree and {} in the other.", leaf.name(), tensor.spec(),
           other.spec());
    }
    visit(tensor, other);
  });
}

}  // namespace

void combine_trained(TreeRef target, TreeRef other,
                     FunctionRef<Tensor(const Tensor&, const Tensor&)> combine) {
  for_each_trained_pair(target, other,
                        [&](Tensor& tensor, const Tensor& partner) { tensor = combine(tensor, partner); });
}

Tensor dot(TreeRef a, TreeRef b) {
  Tensor total;
  for_each_trained_pair(a, b, [&](const Tensor& x, const Tensor& y) {
    const Tensor term = sum(real(conj(x) * y));
    total = total.defined() ? total + term : term;
  });
  return total.defined() ? total : zeros({});
}

Tensor flatten(TreeRef tree) {
  Tensors pieces;
  for_each_trained(tree, [&](const Tensor& tensor) { pieces.push_back(reshape(tensor, {tensor.size()})); });
  return pieces.empty() ? zeros({0}) : pieces.size() == 1 ? pieces[0] : concat(pieces);
}

void unflatten(TreeRef tree, const Tensor& vector) {
  std::int64_t count = 0;
  for_each_trained(tree, [&](const Tensor& tensor) { count += tensor.size(); });
  if (vector.shape() != Shape{count})
    fail(ErrorKind::shape, "the tree has {} trained elements, but the vector is {}.", count, vector.spec());
  std::int64_t start = 0;
  for_each_trained(tree, [&](Tensor& tensor) {
    const Tensor piece = reshape(vector[slice(start, start + tensor.size())], tensor.shape());
    start += tensor.size();
    tensor = Access::with_weakness(cast(piece, tensor.dtype()), tensor.is_weak());
  });
}

}  // namespace wengert::detail
