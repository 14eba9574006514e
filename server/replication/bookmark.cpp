#include "server/replication/bookmark.h"

#include <algorithm>

#include "core/base/bytes.h"
#include "core/base/hash.h"

namespace roarkv {
namespace {

constexpr const char* kName = "position.roarkv";

}  // namespace

Status write_bookmark(Folder& folder, const Position& position) {
  std::string bytes;
  append_fixed(bytes, position.offset);
  append_fixed(bytes, checksum(position.id, position.offset));
  const std::unique_ptr<File> file = TRY(folder.create(kName));
  TRY(file->write_at(0, bytes + position.id));
  TRY(file->sync());
  return folder.sync();
}

Result<std::optional<Position>> take_bookmark(Folder& folder) {
  if (!std::ranges::binary_search(TRY(folder.list()), kName)) return std::nullopt;
  const std::string bytes(TRY(folder.read(kName))->bytes());
  TRY(folder.remove(kName));
  TRY(folder.sync());
  ByteReader in(bytes);
  const Result<uint64_t> offset = in.fixed<uint64_t>();
  const Result<uint64_t> sum = in.fixed<uint64_t>();
  if (!sum.ok() || *sum != checksum(in.rest(), *offset)) return std::nullopt;
  return Position{std::string(in.rest()), *offset};
}

}  // namespace roarkv
