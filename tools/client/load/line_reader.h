#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/client/load/input.h"
#include "tools/client/load/options.h"

namespace roarkv::client {

using Cell = std::optional<std::string_view>;  // Empty for no value, which "" is not.

// Reads some named columns of a file, a line at a time.
class LineReader {
 public:
  // kRegional is what a spreadsheet writes in its user's own way, where 1.234 may have thousands.
  enum class Dialect : uint8_t { kJson, kRegional, kOther };

  virtual ~LineReader() = default;

  // Fills a cell for each column, which lasts until the next call. Returns false at the end.
  virtual Result<bool> next(std::span<Cell> cells) = 0;

  virtual Dialect dialect() const = 0;

  // Where the latest line began, counted from 1 as an editor does. It is 0 after a failure that is
  // about the whole file.
  uint64_t line() const { return line_; }

 protected:
  uint64_t line_ = 0;
};

// With --exact, CSV keeps bytes that are not UTF-8 and lines that repeat the header, and JSON takes
// only keys that are spelled as the columns are.
std::unique_ptr<LineReader> read_csv(Input& input, std::vector<std::string> columns,
                                     const LoadOptions& options);
std::unique_ptr<LineReader> read_json_lines(Input& input, std::vector<std::string> columns,
                                            const LoadOptions& options);

// Without blanks and no-break spaces at either end.
std::string_view trimmed(std::string_view text);

// What is the same in "Unit Price", unit_price and UnitPrice.
std::string loose_name(std::string_view name);

bool is_utf8(std::string_view text);
constexpr Error kNotUtf8{"the text is not UTF-8: give its --encoding, such as windows-1252"};

}  // namespace roarkv::client
