#include "persistence/sealed/writer.h"

#include "core/base/hash.h"
#include "persistence/file_header.h"

namespace roarkv::sealed {
namespace {

// The system caches a file in pieces as large as its writes, and maps those of 2 MB as huge pages.
constexpr size_t kWrittenAtOnce = 2 << 20;

// One long sync at the end would hold up the log's.
constexpr size_t kSyncEvery = 16 << 20;

}  // namespace

std::optional<Extent> Writer::append(std::string_view bytes) {
  if (ok() && file_ != nullptr && written_ + buffer_.size() + bytes.size() > kMostBytes)
    status_ = end_file();
  if (ok() && file_ == nullptr) status_ = begin_file();
  if (!ok()) return std::nullopt;
  buffer_.append(-buffer_.size() % alignment_of(bytes.size()), '\0');
  const Extent extent{static_cast<uint32_t>(written_ + buffer_.size()),
                      static_cast<uint32_t>(bytes.size()), held_->slot};
  buffer_ += bytes;
  extent_bytes_ += bytes.size();
  unfinished_bytes_ += bytes.size();
  if (buffer_.size() >= kWrittenAtOnce)
    status_ = write_blocks(buffer_.size() / kWrittenAtOnce * kWrittenAtOnce);
  return extent;
}

Status Writer::finish() {
  if (ok() && file_ != nullptr) status_ = end_file();
  unfinished_bytes_ = 0;
  return status_.copy();
}

Status Writer::begin_file() {
  held_ = TRY(store_.add(kind_));
  const MappedFile& mapped = Store::file_of(*held_);
  file_ = TRY(store_.folder().create(mapped.name()));
  written_ = extent_bytes_ = 0;
  checksums_.clear();
  buffer_ = FileHeader{.log_offset = mapped.number()}.encode(kMagic);
  buffer_.resize(kMargin);
  return {};
}

Status Writer::write_blocks(size_t bytes) {
  const std::string_view blocks = std::string_view(buffer_).substr(0, bytes);
  for (size_t at = 0; at < bytes; at += kBlockSize)
    append_fixed(checksums_, checksum(blocks.substr(at, kBlockSize), (written_ + at) / kBlockSize));
  TRY(file_->write_at(written_, blocks));
  buffer_.erase(0, bytes);
  written_ += bytes;
  return written_ % kSyncEvery == 0 ? file_->sync() : Status();
}

// Reading the file back also maps its pages, so that its first query is as quick as any.
Status Writer::end_file() {
  TRY(write_blocks(buffer_.size()));
  MappedFile& mapped = Store::file_of(*held_);
  const Identity identity{mapped.number(), kind_, written_, extent_bytes_, checksum(checksums_)};
  checksums_.append(kMargin, '\0');
  TRY(file_->write_at(written_, checksums_));
  TRY(std::exchange(file_, nullptr)->sync());
  TRY(store_.folder().sync());
  TRY(store_.finish(mapped, identity));
  mapped.verify();
  if (mapped.is_unsound()) return fail("{} does not read back as it was written", mapped.name());
  held_ = {};
  return {};
}

}  // namespace roarkv::sealed
