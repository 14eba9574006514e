#include "tools/client/load/spool.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "server/base/machine.h"

namespace roarkv::client {

Result<Spool> Spool::create() {
  Spool spool(nullptr, scratch_folder());
  std::string path = spool.folder_ + "/roarkv-load-XXXXXX";
  const int descriptor = mkstemp(path.data());
  if (descriptor < 0 || unlink(path.c_str()) != 0) return spool.failure();
  spool.file_.reset(fdopen(descriptor, "w+"));
  if (spool.file_ == nullptr) return spool.failure();
  return spool;
}

Status Spool::write(std::string_view block) {
  const size_t size = block.size();
  const bool is_written = std::fwrite(&size, sizeof size, 1, file_.get()) == 1 &&
                          std::fwrite(block.data(), 1, size, file_.get()) == size;
  return is_written ? Status() : failure();
}

Status Spool::rewind() { return std::fseek(file_.get(), 0, SEEK_SET) == 0 ? Status() : failure(); }

Status Spool::read(std::string& block) {
  size_t size = 0;
  if (std::fread(&size, sizeof size, 1, file_.get()) != 1) return failure();
  block.resize(size);
  return std::fread(block.data(), 1, size, file_.get()) == size ? Status() : failure();
}

Status Spool::failure() const {
  return fail("cannot keep a temporary file in {}: {}. TMPDIR chooses another folder", folder_,
              std::strerror(errno));
}

}  // namespace roarkv::client
