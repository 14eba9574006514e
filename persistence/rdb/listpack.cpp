#include "persistence/rdb/listpack.h"

#include <algorithm>
#include <utility>

#include "core/base/bytes.h"

namespace roarkv::rdb {
namespace {

constexpr char kEnd = '\xff';
constexpr uint16_t kUncounted = UINT16_MAX;

constexpr Error kBadListpack{"a listpack is malformed"};
constexpr Error kBadZiplist{"a ziplist is malformed"};
constexpr Error kBadZipmap{"a zipmap is malformed"};
constexpr Error kBadIntset{"an intset is malformed"};

// The first byte of a listpack's element. Below kString6 it is the value itself.
constexpr uint8_t kString6 = 0x80;
constexpr uint8_t kInt13 = 0xc0;
constexpr uint8_t kString12 = 0xe0;
constexpr uint8_t kString32 = 0xf0;
constexpr uint8_t kInt16 = 0xf1;  // The start of a series with these widths:
constexpr size_t kIntegerWidths[] = {2, 3, 4, 8};

constexpr int64_t extend_sign(uint64_t value, size_t bits) {
  return static_cast<int64_t>(value << (64 - bits)) >> (64 - bits);
}

Result<int64_t> read_signed(ByteReader& in, size_t width) {
  uint64_t value = 0;
  TRY(in.bytes(width)).copy(reinterpret_cast<char*>(&value), width);
  return extend_sign(value, 8 * width);
}

Result<Element> read_integer(ByteReader& in, size_t width) {
  return Element(TRY(read_signed(in, width)));
}

Result<Element> read_text(ByteReader& in, uint64_t size) { return Element(TRY(in.bytes(size))); }

// What follows each element of a listpack: its size, to be read backwards seven bits at a time.
// Before Redis 8.8 and Valkey 9.1, the sizes 2^14 - 1, 2^21 - 1 and 2^28 - 1 take a byte more than
// they need, which is a leading zero.
std::string back_length(uint64_t size, bool is_shortest) {
  size_t width = varint_size(is_shortest || size < 128 ? size : size + 1);
  std::string bytes(width, '\0');
  for (; width > 0; size >>= 7) {
    --width;
    bytes[width] = static_cast<char>((size & 0x7f) | (width > 0 ? 0x80 : 0));
  }
  return bytes;
}

Result<Element> read_listpack_element(ByteReader& in) {
  const uint8_t first = TRY(in.fixed<uint8_t>());
  if (first < kString6) return Element(int64_t{first});
  if (first < kInt13) return read_text(in, first - kString6);
  if (first < kString32) {
    const uint64_t both = first << 8 | TRY(in.fixed<uint8_t>());
    return first < kString12 ? Element(extend_sign(both, 13)) : read_text(in, both & 0xfff);
  }
  if (first == kString32) return read_text(in, TRY(in.fixed<uint32_t>()));
  if (first >= kInt16 + std::size(kIntegerWidths)) return kBadListpack;
  return read_integer(in, kIntegerWidths[first - kInt16]);
}

Result<Element> read_ziplist_element(ByteReader& in) {
  const uint8_t first = TRY(in.fixed<uint8_t>());
  if (first < 0x40) return read_text(in, first);
  if (first < 0x80) return read_text(in, (first - 0x40) << 8 | TRY(in.fixed<uint8_t>()));
  if (first < 0xc0) return read_text(in, __builtin_bswap32(TRY(in.fixed<uint32_t>())));
  if (first >= 0xf1 && first <= 0xfd) return Element(int64_t{first - 0xf1});
  switch (first) {
    case 0xfe:
      return read_integer(in, 1);
    case 0xc0:
      return read_integer(in, 2);
    case 0xf0:
      return read_integer(in, 3);
    case 0xd0:
      return read_integer(in, 4);
    case 0xe0:
      return read_integer(in, 8);
    default:
      return kBadZiplist;
  }
}

}  // namespace

Result<int64_t> Element::integer() const {
  const std::optional<int64_t> value = digits_ ? value_ : parse_integer(text_);
  if (!value) return Error{"a packed element is not an integer"};
  return *value;
}

Result<Elements> parse_listpack(std::string_view bytes) {
  if (!bytes.ends_with(kEnd)) return kBadListpack;
  ByteReader in(bytes.substr(0, bytes.size() - 1));
  if (TRY(in.fixed<uint32_t>()) != bytes.size()) return kBadListpack;
  const uint16_t count = TRY(in.fixed<uint16_t>());
  Elements elements;
  elements.reserve(std::min<size_t>(count, bytes.size()));
  while (!in.done()) {
    const size_t before = in.rest().size();
    elements.push_back(TRY(read_listpack_element(in)));
    const std::string expected =
        back_length(before - in.rest().size(), !in.rest().starts_with('\0'));
    if (TRY(in.bytes(expected.size())) != expected) return kBadListpack;
  }
  if (count != kUncounted && count != elements.size()) return kBadListpack;
  return elements;
}

Result<Elements> parse_ziplist(std::string_view bytes) {
  constexpr uint8_t kLongPrevious = 0xfe;
  if (!bytes.ends_with(kEnd)) return kBadZiplist;
  ByteReader in(bytes.substr(0, bytes.size() - 1));
  if (TRY(in.fixed<uint32_t>()) != bytes.size()) return kBadZiplist;
  const uint32_t last_offset = TRY(in.fixed<uint32_t>());
  const uint16_t count = TRY(in.fixed<uint16_t>());
  Elements elements;
  size_t previous_size = 0;
  while (!in.done()) {
    const size_t before = in.rest().size();
    const uint8_t first = TRY(in.fixed<uint8_t>());
    const size_t stated = first == kLongPrevious ? TRY(in.fixed<uint32_t>()) : first;
    if (first > kLongPrevious || stated != previous_size) return kBadZiplist;
    elements.push_back(TRY(read_ziplist_element(in)));
    previous_size = before - in.rest().size();
  }
  if (count != kUncounted && count != elements.size()) return kBadZiplist;
  if (last_offset != bytes.size() - 1 - previous_size) return kBadZiplist;
  return elements;
}

// zipmap = count (length field length spare value padding)... 255
Result<Elements> parse_zipmap(std::string_view bytes) {
  constexpr uint8_t kMany =
      254;  // As a count it means uncounted, and as a length that four bytes follow.
  if (bytes.size() < 2 || bytes.back() != kEnd) return kBadZipmap;
  ByteReader in(bytes.substr(1, bytes.size() - 2));
  const auto read_length = [&]() -> Result<uint32_t> {
    const uint8_t first = TRY(in.fixed<uint8_t>());
    if (first > kMany) return kBadZipmap;
    return first == kMany ? TRY(in.fixed<uint32_t>()) : first;
  };
  Elements elements;
  while (!in.done()) {
    elements.push_back(TRY(read_text(in, TRY(read_length()))));
    const uint32_t length = TRY(read_length());
    const uint8_t spare = TRY(in.fixed<uint8_t>());
    elements.push_back(TRY(read_text(in, length)));
    TRY(in.bytes(spare));
  }
  const auto count = static_cast<uint8_t>(bytes.front());
  if (count < kMany && count != elements.size() / 2) return kBadZipmap;
  return elements;
}

Result<Elements> parse_intset(std::string_view bytes) {
  ByteReader in(bytes);
  const uint64_t width = TRY(in.fixed<uint32_t>());
  const uint64_t count = TRY(in.fixed<uint32_t>());
  if ((width != 2 && width != 4 && width != 8) || width * count != in.rest().size()) {
    return kBadIntset;
  }
  Elements elements;
  elements.reserve(count);
  for (int64_t previous = 0; !in.done();) {
    const int64_t value = TRY(read_signed(in, width));
    if (!elements.empty() && value <= previous) return kBadIntset;
    elements.emplace_back(value);
    previous = value;
  }
  return elements;
}

void ListpackBuilder::add(std::string_view text) {
  if (const std::optional<int64_t> value = parse_integer(text)) return add(*value);
  const size_t start = bytes_.size();
  if (text.size() < 1 << 6) {
    append_fixed<uint8_t>(bytes_, kString6 | text.size());
  } else if (text.size() < 1 << 12) {
    append_fixed(bytes_, __builtin_bswap16(kString12 << 8 | text.size()));
  } else {
    append_fixed(bytes_, kString32);
    append_fixed<uint32_t>(bytes_, text.size());
  }
  bytes_.append(text);
  end_element(start);
}

void ListpackBuilder::add(int64_t value) {
  const size_t start = bytes_.size();
  if (value >= 0 && value < kString6) {
    append_fixed<uint8_t>(bytes_, value);
  } else if (extend_sign(value, 13) == value) {
    append_fixed(bytes_, __builtin_bswap16(kInt13 << 8 | (value & 0x1fff)));
  } else {
    size_t step = 0;
    while (extend_sign(value, 8 * kIntegerWidths[step]) != value) ++step;
    append_fixed<uint8_t>(bytes_, kInt16 + step);
    bytes_.append(reinterpret_cast<const char*>(&value), kIntegerWidths[step]);
  }
  end_element(start);
}

void ListpackBuilder::end_element(size_t start) {
  const size_t size = bytes_.size() - start;
  bytes_ += back_length(size, target_ == Target::kRedis88 || target_ == Target::kValkey91);
  depends_on_target_ |= size >= 128 && varint_size(size) != varint_size(size + 1);
  ++count_;
}

std::string ListpackBuilder::finish() && {
  bytes_ += kEnd;
  store<uint32_t>(bytes_.data(), bytes_.size());
  store<uint16_t>(bytes_.data() + sizeof(uint32_t), std::min<size_t>(count_, kUncounted));
  return std::move(bytes_);
}

}  // namespace roarkv::rdb
