#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "persistence/rdb/encoding.h"
#include "persistence/rdb/target.h"

namespace roarkv::rdb {

// Writes the elements of the RDB format into a buffer. Nothing here fails: a sink keeps its own
// failures.
class Writer {
 public:
  // Takes output that is too large to hold at once.
  class Sink {
   public:
    virtual ~Sink() = default;
    virtual void take_piece(std::string_view piece) = 0;
  };

  // Compact strings use the integer and LZF forms. Plain ones are for snapshots, which are
  // compressed later.
  enum class Strings : bool { kPlain, kCompact };

  static constexpr size_t kPieceSize = 512 << 10;

  // A sink gets the buffer whenever it holds kPieceSize bytes and more are to come.
  explicit Writer(Strings strings, Sink* sink = nullptr)
      : is_for_roarkv(strings == Strings::kPlain), strings_(strings), sink_(sink) {}

  std::string& buffer() { return buffer_; }  // What no sink has had.
  int version() const { return version_; }   // The oldest that has every encoding used so far.

  bool is_compact() const { return strings_ == Strings::kCompact; }

  // Writes a value's type byte.
  void begin_value(Encoding encoding);

  // Has the next begin_value() write this key after the type byte, as files have it.
  void name_next_value(std::string_view key) { key_ = key; }

  void bytes(std::string_view raw) {
    if (buffer_.size() + raw.size() > kPieceSize && sink_ != nullptr) [[unlikely]]
      return spill(raw);
    buffer_.append(raw);
  }

  // Little-endian, as a binary double or a time in milliseconds is.
  template <typename T>
  void fixed(T value) {
    bytes({reinterpret_cast<const char*>(&value), sizeof value});
  }

  void length(uint64_t value);

  // To write a string in parts, write its length() and then its bytes().
  void string(std::string_view text);
  void lzf_string(size_t size, std::string_view packed);

  // The fields of a module's value.
  void field(ModuleField kind) { length(static_cast<uint64_t>(kind)); }
  void module_unsigned(uint64_t value);
  void module_string(std::string_view text);

  // Whether only roarkv will read it, so that a sparse string need not be spelled out.
  bool is_for_roarkv;
  Target target = Target::kAny;    // Which is written as Redis 7.4 has it.
  bool depends_on_target = false;  // Some targets cannot load what has been written.

 private:
  void spill(std::string_view raw);
  bool write_as_integer(std::string_view text);
  bool write_compressed(std::string_view text);

  std::string buffer_;
  Strings strings_;
  Sink* sink_;
  std::optional<std::string_view> key_;
  int version_ = kOldestVersionWritten;
};

}  // namespace roarkv::rdb
