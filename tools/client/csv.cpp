#include "tools/client/csv.h"

#include <algorithm>
#include <utility>

namespace roarkv::client {
namespace {

// Spreadsheets may skip blanks. Skipping apostrophes too makes the guard reversible: text that
// looks guarded already gets another.
bool looks_like_formula(std::string_view text) {
  const size_t first = text.find_first_not_of("' \t\r\n");
  return first != std::string_view::npos &&
         std::string_view("=+-@").find(text[first]) != std::string_view::npos;
}

bool is_digits(std::string_view text) {
  return !text.empty() && std::ranges::all_of(text, [](char c) { return c >= '0' && c <= '9'; });
}

// Some spreadsheets split at semicolons and tabs, and some readers trim blanks.
bool needs_quotes(std::string_view text) {
  return text.empty() || text.front() == ' ' || text.back() == ' ' ||
         std::ranges::any_of(
             text, [](unsigned char c) { return c < ' ' || c == ',' || c == ';' || c == '"'; });
}

}  // namespace

void CsvWriter::cell(std::string_view text) {
  separate();
  const bool is_quoted = needs_quotes(text);
  if (is_quoted) out_ += '"';
  if (looks_like_formula(text) && !is_plain_number(text)) out_ += '\'';
  if (!is_quoted) {
    out_ += text;
    return;
  }
  for (const char c : text) out_.append(c == '"' ? 2 : 1, c);
  out_ += '"';
}

void CsvWriter::end_line() {
  out_ += '\n';
  is_line_begun_ = false;
}

void CsvWriter::separate() {
  if (std::exchange(is_line_begun_, true)) out_ += ',';
}

std::string_view without_formula_guard(std::string_view cell) {
  return cell.starts_with('\'') && looks_like_formula(cell) ? cell.substr(1) : cell;
}

bool is_plain_number(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  const size_t point = text.find('.');
  return is_digits(text.substr(0, point)) &&
         (point == std::string_view::npos || is_digits(text.substr(point + 1)));
}

}  // namespace roarkv::client
