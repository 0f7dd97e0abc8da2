#include "wengert/io/atomic_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <utility>
#include <vector>

#include "base/fail.h"

namespace wengert {
namespace {

namespace fs = std::filesystem;

/// Makes a rename in `folder` last. Returns 0 or an error number.
int sync_folder(const fs::path& folder) {
  const int descriptor = ::open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) return errno;
  // EINVAL comes from file systems that have no folders to sync.
  const int error = ::fsync(descriptor) == 0 || errno == EINVAL ? 0 : errno;
  ::close(descriptor);
  return error;
}

/// Where `path` leads, even through a link to a file that does not exist yet.
fs::path destination_of(const std::string& path, std::error_code& error) {
  fs::path place = fs::absolute(path, error);
  // This ends, since weakly_canonical fails on a loop of links.
  for (std::error_code absent; !error;) {
    place = fs::weakly_canonical(place, error);
    if (error || !fs::is_symlink(place, absent)) break;
    place = place.parent_path() / fs::read_symlink(place, error);
  }
  return place;
}

// The disk starts on this much while the next is written, which leaves little for `commit` to wait for.
constexpr std::int64_t write_behind = 8 << 20;

// A nameless file is given a name through this folder.
constexpr const char* descriptors = "/proc/thread-self/fd";

}  // namespace

AtomicFile::AtomicFile(const std::string& path, Caller caller) : path_(path), caller_(caller) {
  CallScope scope("AtomicFile", caller_);
  std::error_code error;
  const fs::path destination = destination_of(path, error);
  if (error) abandon(error.value());
  destination_ = destination;

  struct stat old {};
  const bool replaces = ::stat(destination.c_str(), &old) == 0;
  if (!replaces && errno != ENOENT) abandon(errno);
  if (replaces && S_ISDIR(old.st_mode)) abandon(EISDIR);
  if (replaces && !S_ISREG(old.st_mode))
    fail(ErrorKind::io, "cannot write {}: it is not a regular file.", path);
  // A rename would replace a file that was made read-only to keep it.
  if (replaces && ::faccessat(AT_FDCWD, destination.c_str(), W_OK, AT_EACCESS) != 0) abandon(errno);

  // A nameless file vanishes if the process is killed, but network file systems have none.
  const mode_t mode = replaces ? old.st_mode & 0777 : 0666;
  if (::access(descriptors, F_OK) == 0)
    descriptor_ = ::open(destination.parent_path().c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, mode);
  if (descriptor_ < 0) {
    take_hidden_name([&](const char* name) {
      descriptor_ = ::open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
      return descriptor_ >= 0;
    });
  }
  // This undoes the umask. A file system without permissions refuses it, and loses nothing.
  if (replaces) ::fchmod(descriptor_, mode);
}

AtomicFile::~AtomicFile() { discard(); }

void AtomicFile::write(std::span<const std::byte> bytes) {
  write_at(size_, bytes);
  if (size_ - size_on_its_way_ < write_behind) return;
  // Only a hint: the sync in `commit` reports any failure.
  const std::int64_t end = size_ - size_ % write_behind;
  ::sync_file_range(descriptor_, size_on_its_way_, end - size_on_its_way_, SYNC_FILE_RANGE_WRITE);
  size_on_its_way_ = end;
}

void AtomicFile::write_at(std::int64_t offset, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::pwrite(descriptor_, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) abandon(errno);
    bytes = bytes.subspan(written);
    offset += written;
    size_ = std::max(size_, offset);
  }
}

void AtomicFile::commit() {
  if (::fsync(descriptor_) != 0) abandon(errno);
  if (temporary_.empty()) {
    // A link cannot replace a file, so it takes a rename as well.
    const std::string self = fmt::format("{}/{}", descriptors, descriptor_);
    take_hidden_name([&](const char* name) {
      return ::linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0;
    });
    if (::fsync(descriptor_) != 0) abandon(errno);  // For its count of links.
  }
  const fs::path folder = fs::path(destination_).parent_path();
  if (::rename(temporary_.c_str(), destination_.c_str()) != 0) abandon(errno);
  ::close(std::exchange(descriptor_, -1));
  if (const int error = sync_folder(folder)) abandon(error);
}

// Not mkstemp, which would ignore the umask and leave the file private.
void AtomicFile::take_hidden_name(FunctionRef<bool(const char*)> create) {
  static std::atomic<unsigned> serial;
  while (temporary_.empty()) {
    // As text, since libstdc++ 12 crashes if memory runs out while it joins two paths.
    const std::string_view folder(destination_.data(), destination_.rfind('/') + 1);
    std::string name = fmt::format("{}.wengert-{}-{}.tmp", folder, ::getpid(), serial++);
    if (create(name.c_str())) {
      temporary_ = std::move(name);  // A copy might fail, and leave the file behind.
    } else if (errno != EEXIST) {
      abandon(errno);
    }
  }
}

void AtomicFile::abandon(int error_number) {
  CallScope scope("AtomicFile", caller_);
  discard();
  fail(ErrorKind::io, "cannot write {}: {}.", path_, std::generic_category().message(error_number));
}

void AtomicFile::discard() noexcept {
  if (descriptor_ < 0) return;
  ::close(std::exchange(descriptor_, -1));
  if (!temporary_.empty()) ::unlink(temporary_.c_str());
}

void make_folder(const std::string& path, Caller caller) {
  CallScope scope("make_folder", caller);
  std::error_code error;
  // A save in a new folder lasts only if the folder does, so those that gain one are synced.
  std::vector<fs::path> parents;
  for (fs::path folder = fs::absolute(path, error); !error && !fs::exists(folder, error);
       folder = folder.parent_path())
    parents.push_back(folder.parent_path());
  fs::create_directories(path, error);
  for (const fs::path& parent : parents) {
    if (!error) error.assign(sync_folder(parent), std::generic_category());
  }
  if (error) fail(ErrorKind::io, "cannot make the folder {}: {}.", path, error.message());
}

}  // namespace wengert
