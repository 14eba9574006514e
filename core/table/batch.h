#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/base/bytes.h"
#include "core/table/table.h"

// Many lines of rows and events at once, column by column, as RT.LOAD takes them. docs/loading.md
// specifies the bytes.
namespace roarkv::tables {

// A list of texts is each one's size, as a varint, and its bytes.
void append_text(std::string& list, std::string_view text);
Status split_texts(std::string_view list, std::vector<std::string_view>& texts);  // Appends them.

// A text, or none, for each line. It refers to the bytes that it was read from.
class TextColumn {
 public:
  using Code = uint16_t;  // A text's position, counted from 1.
  static constexpr Code kNone = 0;

  // `codes` has a Code for each line, and `texts` is a list.
  static void write(std::string& out, std::string_view codes, std::string_view texts);
  static Result<TextColumn> read(std::string_view bytes);

  size_t lines() const { return codes_.size() / sizeof(Code); }
  std::string_view codes() const { return codes_; }
  std::span<const std::string_view> texts() const { return texts_; }

  Code code(size_t line) const { return load<Code>(codes_.data() + line * sizeof(Code)); }
  std::string_view text(Code code) const { return texts_[code - 1]; }

 private:
  std::string_view codes_;
  std::vector<std::string_view> texts_;
};

struct Batch {
  struct Values {
    std::string_view name;  // Of a field or a property.
    TextColumn column;
  };

  // These are the lines from `first_line` on of a load, which takes each line only once.
  struct Progress {
    std::string_view load;
    uint64_t first_line;
  };

  size_t lines() const { return ids.lines(); }
  Time time(size_t line) const { return load<Time>(times.data() + line * sizeof(Time)); }
  Day day(size_t line) const { return load<Day>(days.data() + line * sizeof(Day)); }

  // Makes the bytes for `days`.
  Result<std::string> days_in(const Zone& zone) const;

  TextColumn ids;
  std::string_view times;  // A Time for each line, or empty.
  std::string_view days;   // With events, a Day for each line.
  std::optional<TextColumn> events;
  std::vector<Values> values;
  std::optional<Progress> progress;
};

struct BatchOutcome {
  uint64_t lines = 0;  // Without those that the load had taken before.
  uint64_t new_rows = 0;
  uint64_t events = 0;
  uint64_t old_events = 0;  // Of days that the table no longer keeps.
};

// Takes all of the batch, or fails and changes nothing. `prepare_to_unseal` is first given all the
// sealed data that will change, and must fetch() it or fail.
Result<BatchOutcome> write_batch(Table& table, const Batch& batch,
                                 FunctionRef<Status(const Extents&)> prepare_to_unseal);

}  // namespace roarkv::tables
