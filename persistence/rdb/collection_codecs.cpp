// Lists, sets, sorted sets and hashes. Each is written in its plainest encoding.
#include <cmath>

#include "persistence/rdb/codecs.h"
#include "persistence/rdb/listpack.h"

namespace roarkv::rdb {
namespace {

using enum Encoding;

constexpr Error kRepeated{"a member is repeated"};

Result<Elements> parse_packed(Encoding encoding, std::string_view bytes) {
  switch (encoding) {
    case kListZiplist:
    case kListQuicklist:
    case kSortedSetZiplist:
    case kHashZiplist:
      return parse_ziplist(bytes);
    case kHashZipmap:
      return parse_zipmap(bytes);
    case kSetIntset:
      return parse_intset(bytes);
    default:
      return parse_listpack(bytes);
  }
}

// Reads a string that holds a packed sequence, and passes its elements on `stride` at a time.
Status read_packed(Reader& in, Encoding encoding, size_t stride,
                   FunctionRef<Status(const Element*)> take) {
  std::string scratch;
  const Elements elements = TRY(parse_packed(encoding, TRY(in.string(scratch))));
  if (elements.size() % stride != 0) return Error{"a packed sequence ends too soon"};
  for (size_t at = 0; at < elements.size(); at += stride) TRY(take(&elements[at]));
  return {};
}

// Reads a count, and then that many items.
Status read_each(Reader& in, FunctionRef<Status()> read_item) {
  for (uint64_t left = TRY(in.count()); left > 0; --left) TRY(read_item());
  return {};
}

// A deadline of 0 or -1 means none.
Status add_field(Hash& hash, std::string_view field, std::string_view value, __int128_t deadline,
                 const PackingLimits& limits) {
  if (!hash.put(field, value, limits)) return kRepeated;
  if (deadline < -1 || deadline > Hash::kLatestHeldDeadline)
    return Error{"a field's deadline is out of range"};
  if (deadline > 0) hash.set_deadline(field, static_cast<Time>(deadline));
  return {};
}

void write_set(Writer& out, const auto& set) {
  out.begin_value(kSet);
  out.length(set.size());
  set.for_each([&](std::string_view member) { out.string(member); });
}

void write_sorted_set(Writer& out, const auto& set) {
  out.begin_value(kSortedSet);
  out.length(set.size());
  set.for_each([&](std::string_view member, double score) {
    out.string(member);
    out.fixed(score);
  });
}

void write_hash(Writer& out, const auto& hash) {
  const Time earliest = hash.next_expiry();
  out.begin_value(earliest == kNever ? kHash : kHashWithDeadlines);
  if (earliest != kNever) out.fixed(earliest);
  out.length(hash.size());
  hash.for_each([&](std::string_view field, std::string_view value) {
    if (earliest != kNever) {
      const Time deadline = hash.deadline(field);
      out.length(deadline == kNever ? 0 : deadline - earliest + 1);
    }
    out.string(field);
    out.string(value);
  });
}

}  // namespace

Result<List> read_list(Reader& in, Encoding encoding, const PackingLimits& limits) {
  constexpr uint64_t kPlainNode = 1;
  constexpr uint64_t kPackedNode = 2;
  List list;
  std::string scratch;
  const auto append = [&](std::string_view element) {
    list.insert(list.size(), element, limits);
    return Status();
  };
  const auto read_node = [&]() -> Status {
    const uint64_t kind = encoding == kListQuicklist2 ? TRY(in.length()) : kPackedNode;
    if (encoding == kList || kind == kPlainNode) return append(TRY(in.string(scratch)));
    if (kind != kPackedNode) return Error{"a list's node is of an unknown kind"};
    return read_packed(in, encoding, 1,
                       [&](const Element* element) { return append(element->text()); });
  };
  TRY(encoding == kListZiplist ? read_node() : read_each(in, read_node));
  return list;
}

Result<Set> read_set(Reader& in, Encoding encoding, const PackingLimits& limits) {
  Set set;
  std::string scratch;
  const auto add = [&](std::string_view member) {
    return set.add(member, limits) ? Status() : kRepeated;
  };
  if (encoding == kSet) {
    TRY(read_each(in, [&]() -> Status { return add(TRY(in.string(scratch))); }));
  } else {
    TRY(read_packed(in, encoding, 1, [&](const Element* member) { return add(member->text()); }));
  }
  return set;
}

Result<SortedSet> read_sorted_set(Reader& in, Encoding encoding, const PackingLimits& limits) {
  SortedSet set;
  std::optional<SortedSet::Builder> large;
  const auto add = [&](std::string_view member, double score) -> Status {
    if (std::isnan(score)) return Error{"a score is not a number"};
    return (large ? large->add(member, score) : set.put(member, score, limits)) ? Status()
                                                                                : kRepeated;
  };
  if (encoding == kSortedSet || encoding == kSortedSetText) {
    std::string scratch;
    const uint64_t count = TRY(in.count());
    if (std::cmp_greater(count, limits.zset_max_listpack_entries)) large.emplace();
    for (uint64_t left = count; left > 0; --left) {
      const std::string_view member = TRY(in.string(scratch));
      TRY(add(member, TRY(encoding == kSortedSet ? in.fixed<double>() : in.text_double())));
    }
    if (large) return std::move(*large).finish();
  } else {
    TRY(read_packed(in, encoding, 2, [&](const Element* pair) {
      return add(pair[0].text(), parse_double(pair[1].text()).value_or(NAN));
    }));
  }
  return set;
}

Result<Hash> read_hash(Reader& in, Encoding encoding, const PackingLimits& limits) {
  Hash hash;
  const bool timed = encoding >= kHashWithDeadlinesRc;
  // Where a hash begins with its earliest deadline, the others count from that, which is 1.
  const Time earliest = encoding >= kHashWithDeadlines ? TRY(in.fixed<Time>()) : 1;
  if (encoding == kHash || encoding == kHashWithDeadlines || encoding == kHashWithDeadlinesRc) {
    std::string scratch[2];
    TRY(read_each(in, [&]() -> Status {
      const uint64_t later = timed ? TRY(in.length()) : 0;
      const std::string_view field = TRY(in.string(scratch[0]));
      return add_field(hash, field, TRY(in.string(scratch[1])),
                       later == 0 ? 0 : __int128_t{earliest} + later - 1, limits);
    }));
  } else {
    TRY(read_packed(in, encoding, timed ? 3 : 2, [&](const Element* row) -> Status {
      return add_field(hash, row[0].text(), row[1].text(), timed ? TRY(row[2].integer()) : 0,
                       limits);
    }));
  }
  return hash;
}

Result<Hash> read_valkey_hash(Reader& in, const PackingLimits& limits) {
  Hash hash;
  std::string scratch[2];
  TRY(read_each(in, [&]() -> Status {
    const std::string_view field = TRY(in.string(scratch[0]));
    const std::string_view value = TRY(in.string(scratch[1]));
    const Time deadline = TRY(in.fixed<Time>());
    return add_field(hash, field, value, std::min(deadline, Hash::kLatestHeldDeadline), limits);
  }));
  return hash;
}

void write(Writer& out, const List& list) {
  out.begin_value(kList);
  out.length(list.size());
  list.for_each({0, list.size()}, false, [&](std::string_view element) {
    out.string(element);
    return true;
  });
}

void write(Writer& out, const Set& set) { write_set(out, set); }
void write(Writer& out, const Set::Frozen& set) { write_set(out, set); }
void write(Writer& out, const SortedSet& set) { write_sorted_set(out, set); }
void write(Writer& out, const SortedSet::Frozen& set) { write_sorted_set(out, set); }
void write(Writer& out, const Hash& hash) { write_hash(out, hash); }
void write(Writer& out, const Hash::Frozen& hash) { write_hash(out, hash); }

}  // namespace roarkv::rdb
