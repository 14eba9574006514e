#include "persistence/rdb/file_writer.h"

#include "core/base/text.h"
#include "core/keyspace/bitmap_ref.h"
#include "persistence/rdb/codecs.h"
#include "persistence/rdb/crc64.h"
#include "persistence/rdb/value_codec.h"

namespace roarkv::rdb {
namespace {

constexpr int kVersionOfRedis74 = 12;

std::string signature(int version) { return fmt::format("REDIS{:04}", version); }

}  // namespace

FileWriter::FileWriter(Folder& folder, std::string name, const ExportOptions& options)
    : folder_(folder),
      name_(std::move(name)),
      options_(options),
      file_(folder.create(draft_)),
      written_(file_.status().copy()) {
  out_.target = options.target;
  out_.bytes(signature(version_));
}

FileWriter::~FileWriter() { std::ignore = folder_.remove(draft_); }

void FileWriter::add_library(std::string_view source) {
  version_ = kFirstVersionWithLibraries;
  out_.fixed(kLibrary);
  out_.string(source);
}

Status FileWriter::add(int database, const Entry& entry) {
  const BitmapRef bitmap(options_.bitmaps_as_strings && is_bitmap(entry.type()) ? &entry : nullptr);
  if (!bitmap->empty() && bitmap->max() > UINT32_MAX)
    return fail("the key {} has ids that do not fit a string bitmap", quote(entry.key()));
  if (entry.type() == Type::kIntegerIndex) {
    ++skipped_indexes_;
    if (options_.skip_indexes) return {};
    return fail(
        "the key {} is an integer index, which Redis cannot hold; roarkv-admin export-rdb "
        "--skip-indexes leaves those out",
        quote(entry.key()));
  }
  if (entry.type() == Type::kTable) {
    ++skipped_tables_;
    if (options_.skip_tables) return {};
    return fail(
        "the key {} is a table, which Redis cannot hold; roarkv-admin export-rdb --skip-tables "
        "leaves those out, and roarkv-admin backup saves everything",
        quote(entry.key()));
  }
  if (std::exchange(database_, database) != database) {
    out_.fixed(kSelect);
    out_.length(database);
  }
  if (entry.deadline() != kNever) {
    out_.fixed(kDeadlineMilliseconds);
    out_.fixed(entry.deadline());
  }
  out_.name_next_value(entry.key());
  bitmap->empty() ? write_value(out_, entry)
                  : write(out_, StringRef(bitmap->max() / 8 + 1, *bitmap));
  if (out_.depends_on_target && options_.target == Target::kAny) {
    return fail(
        "the stream {} has a field or value of a size that Redis 8.8 and Valkey 9.1 encode unlike "
        "earlier releases; name the server that will load it with CONFIG SET rdb-target, or with "
        "roarkv-admin export-rdb --target",
        quote(entry.key()));
  }
  if (entry.type() == Type::kStream && out_.version() > kVersionOfRedis74 &&
      (options_.target == Target::kRedis74 || options_.target == Target::kValkey91)) {
    return fail(
        "the stream {} has entries that XNACK released, which only Redis 8.8 can hold; claim or "
        "acknowledge them first",
        quote(entry.key()));
  }
  return written_.copy();
}

// The version is known only now, and the checksum covers it.
Status FileWriter::finish() {
  out_.fixed(kEndOfFile);
  take_piece(out_.buffer());
  TRY(written_.copy());
  File& file = **file_;
  TRY(file.write_at(0, signature(std::max(version_, out_.version()))));
  std::string sum;
  append_fixed(sum, crc64(TRY(folder_.read(draft_))->bytes()));
  TRY(file.write_at(size_, sum));
  TRY(file.sync());
  TRY(folder_.rename(draft_, name_));
  return folder_.sync();
}

void FileWriter::take_piece(std::string_view piece) {
  if (written_.ok())
    written_ = (*file_)->write_at(std::exchange(size_, size_ + piece.size()), piece);
}

}  // namespace roarkv::rdb
