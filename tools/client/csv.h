#pragma once

#include <string>
#include <string_view>

namespace roarkv::client {

// Appends CSV, as RFC 4180 has it but with plain line ends, to a string that the caller drains.
class CsvWriter {
 public:
  explicit CsvWriter(std::string& out) : out_(out) {}

  // Text that a spreadsheet would run as a formula gets an apostrophe in front. A plain number such
  // as -1.5 does not. Empty text is written as "", which tells it from a missing value.
  void cell(std::string_view text);
  void missing() { separate(); }
  void end_line();

 private:
  void separate();

  std::string& out_;
  bool is_line_begun_ = false;
};

// The text that CsvWriter::cell was given, from the cell that a CSV parser has read.
std::string_view without_formula_guard(std::string_view cell);

// Such as 12 or -0.50.
bool is_plain_number(std::string_view text);

}  // namespace roarkv::client
