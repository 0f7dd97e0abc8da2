#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "wengert/base/caller.h"
#include "wengert/base/function_ref.h"

namespace wengert {

/// A file that appears whole or not at all. After a crash or on a full disk, the old file or the new is
/// there.
///
///     AtomicFile file("notes.txt");
///     file.write("all or nothing");
///     file.commit();
///
/// The bytes go to a nameless or hidden file in the same folder, which is removed unless `commit` succeeds. A
/// symbolic link is followed, and a file that is replaced passes on its permissions. Every failure is an
/// Error.
class AtomicFile {
 public:
  /// Throws if `path` cannot be written, so making one and dropping it tests a path before long work.
  explicit AtomicFile(const std::string& path, Caller caller = {});
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::span<const std::byte> bytes);
  void write(std::string_view text) { write(std::as_bytes(std::span(text))); }
  /// Replaces bytes that have been written, such as a header that holds their checksum.
  void write_at(std::int64_t offset, std::span<const std::byte> bytes);

  /// Gives the file its name. When this returns, both are on the disk.
  void commit();

 private:
  /// Calls `create`, which returns whether it succeeded, until it finds a hidden name that is free.
  void take_hidden_name(FunctionRef<bool(const char*)> create);
  [[noreturn]] void abandon(int error_number);
  void discard() noexcept;

  std::string path_, destination_;
  std::string temporary_;  // Empty while the file has no name.
  int descriptor_ = -1;
  std::int64_t size_ = 0;
  std::int64_t size_on_its_way_ = 0;  // What the disk has been asked to take.
  Caller caller_;
};

/// Makes a folder and those above it, unless they exist. Throws Error if it cannot.
void make_folder(const std::string& path, Caller caller = {});

}  // namespace wengert
