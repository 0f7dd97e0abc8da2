#pragma once

#include <mpi.h>

#include <array>
#include <optional>

#include "base/transport.h"

namespace wengert::mpi {

/// What a rank is about to do. Leaving is greater than any message.
struct Description {
  static Description of(const Message& message);
  static Description of_leaving(int rank);

  bool is_leaving() const;
  /// "all_reduce of f32[100]"
  std::string text() const;

  std::uint64_t count : 31, rank : 24, dtype : 4, device : 1, pattern : 2, unused : 2;
  std::uint64_t contents;
};

/// Finds the least and the greatest of all ranks' descriptions.
class Comparison {
 public:
  Comparison(Description own, MPI_Comm communicator);
  Comparison(const Comparison&) = delete;
  Comparison& operator=(const Comparison&) = delete;

  bool is_done();
  void wait();

  /// Once it is done: one that differs from this rank's, if there is any, without its contents. That of a
  /// leaving rank comes first.
  std::optional<Description> other() const;
  bool are_all_leaving() const;

 private:
  // Each word and its negative, so that one maximum gives both ends.
  std::array<std::int64_t, 4> own_, greatest_ = {};
  MPI_Request request_ = MPI_REQUEST_NULL;
};

}  // namespace wengert::mpi
