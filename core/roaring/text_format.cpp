#include <algorithm>

#include "core/base/text.h"
#include "core/roaring/formats.h"
#include "core/roaring/query.h"

namespace roarkv {
namespace {

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_quote(char c) { return c == '"' || c == '\''; }
constexpr bool is_separator(char c) {
  return c == ',' || c == ';' || c == ' ' || (c >= '\t' && c <= '\r');
}

// A field runs to the next separator that is outside its quotes, or to the end of its line.
std::string_view field_at(std::string_view rest) {
  size_t end = is_quote(rest[0]) ? rest.find_first_of(std::string{rest[0], '\r', '\n'}, 1) : 0;
  while (end < rest.size() && !is_separator(rest[end])) ++end;
  return rest.substr(0, end);
}

std::string_view unquote(std::string_view field) {
  return field.size() >= 2 && is_quote(field[0]) && field.back() == field[0]
             ? field.substr(1, field.size() - 2)
             : field;
}

// A line that starts with a bad number must be an error, not a title.
bool looks_numeric(std::string_view field) {
  const size_t start = field.find_first_not_of("\"' +-.");
  return start != std::string_view::npos && is_digit(field[start]);
}

std::string_view fault_of(std::string_view text, Width width) {
  if (!text.empty() && std::ranges::all_of(text, is_digit))
    return width == Width::k32 ? "is more than 32 bits" : "is more than 64 bits";
  if (!looks_numeric(text)) return "is not a number";
  if (text.starts_with('-')) return "is negative";
  if (text.find_first_not_of("0123456789+-.eE") == std::string_view::npos &&
      text.find_first_of("eE") != std::string_view::npos) {
    return "is in scientific notation, which has lost digits";
  }
  if (text.find_first_of(", ") != std::string_view::npos) return "has a separator among its digits";
  return "is not a whole decimal number";
}

Result<Bitmap> read(std::string_view text, Width width) {
  constexpr size_t kBatch = 1 << 20;
  constexpr size_t kLongestShown = 40;
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff") ||
      text.substr(0, 2).find('\0') != std::string_view::npos) {
    return Error{"line 1: the text is UTF-16; save it as UTF-8"};
  }
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);

  Bitmap bitmap;
  std::vector<uint64_t> ids;
  size_t line = 1;
  while (!text.empty()) {
    if (is_separator(text[0])) {
      line += text[0] == '\n' || (text[0] == '\r' && !text.starts_with("\r\n"));
      text.remove_prefix(1);
      continue;
    }
    const std::string_view field = field_at(text);
    const std::optional<uint64_t> id = parse_decimal<uint64_t>(unquote(field));
    if (id && (width == Width::k64 || *id <= UINT32_MAX)) {
      ids.push_back(*id);
    } else if (ids.empty() && bitmap.empty() && !looks_numeric(field)) {
      text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
      continue;
    } else if (!unquote(field).empty()) {
      return fail("line {}: {} {}", line, quote(unquote(field).substr(0, kLongestShown)),
                  fault_of(unquote(field), width));
    }
    text.remove_prefix(field.size());
    if (ids.size() == kBatch) bitmap.apply(Op::kOr, Bitmap::of(std::exchange(ids, {})));
    if (bitmap.chunk_count() > Bitmap::kMaxNewChunks) return kTooManyChunks;
  }
  bitmap.apply(Op::kOr, Bitmap::of(std::move(ids)));
  if (bitmap.chunk_count() > Bitmap::kMaxNewChunks) return kTooManyChunks;
  if (bitmap.empty())
    return fail("line {}: the text ends with no line that starts with an id", line);
  return bitmap;
}

uint64_t size(const Bitmap& bitmap, Width /*width*/) {
  return count_digits(bitmap, 0, bitmap.cardinality()) + bitmap.cardinality();
}

void write(const Bitmap& bitmap, Width /*width*/, char* out) {
  bitmap.for_each([&](uint64_t id) {
    out = std::ranges::copy(IntegerText(id).view(), out).out;
    *out++ = '\n';
  });
}

}  // namespace

const Format kTextFormat{"TEXT", read, size, write};

uint64_t count_digits(const Bitmap& bitmap, uint64_t begin, uint64_t end) {
  uint64_t digits = end - begin;
  for (__uint128_t power = 10; power <= UINT64_MAX; power *= 10)
    digits += end - std::clamp(bitmap.rank(power - 1), begin, end);
  return digits;
}

}  // namespace roarkv
