#include "persistence/rdb/value_codec.h"

#include "persistence/rdb/codecs.h"

namespace roarkv::rdb {
namespace {

// Zero for a type that Redis has itself.
constexpr uint64_t module_of(Type type) {
  switch (type) {
    case Type::kRoaring:
      return kRoaringModule;
    case Type::kRoaring64:
      return kRoaring64Module;
    case Type::kIntegerIndex:
      return kIntegerIndexModule;
    case Type::kTable:
      return kTableModule;
    default:
      return 0;
  }
}

template <Value T>
Result<Entry::Ptr> make_entry(std::string_view key, Time deadline, Result<T> outcome, Reader& in) {
  T value = TRY(std::move(outcome));
  if constexpr (module_of(T::kType) != 0) TRY(in.expect(ModuleField::kEnd));
  if (!requires { T::kStaysWhenEmpty; } && value.empty()) return nullptr;
  return Entry::make(key, std::move(value), deadline);
}

Result<Entry::Ptr> read_module(Reader& in, std::string_view key, Time deadline,
                               FunctionRef<void(tables::DayEvents&)> on_day) {
  switch (const uint64_t id = TRY(in.length())) {
    case kRoaringModule:
      return make_entry(key, deadline, read_bitmap32(in), in);
    case kRoaring64Module:
      return make_entry(key, deadline, read_bitmap64(in), in);
    case kIntegerIndexModule:
      return make_entry(key, deadline, read_integer_index(in), in);
    case kSparseStringModule:
      return make_entry(key, deadline, read_sparse_string(in), in);
    case kTableModule:
      return make_entry(key, deadline, read_table(in, on_day), in);
    default:
      return fail("version {} of the module type {} is not supported", id % 1024, module_name(id));
  }
}

Status unsupported(uint8_t type) {
  constexpr std::pair<uint8_t, std::string_view> kKnown[] = {{28, "an array"},
                                                             {34, "a set whose members expire"},
                                                             {35, "a set whose members expire"},
                                                             {36, "a GCRA rate limiter"}};
  for (const auto& [number, name] : kKnown) {
    if (number == type) return fail("it is {} (RDB type {}), which is not supported", name, type);
  }
  return fail("RDB type {} is not supported", type);
}

}  // namespace

void write_value(Writer& out, const Entry& entry) {
  if (entry.type() == Type::kString) {
    // Written as chunks, a string that is used as bits is still known as such when it is read.
    return out.is_for_roarkv && entry.is_sealable() ? write_sparse_string(out, entry.string())
                                                    : write(out, entry.string());
  }
  if (entry.is_short()) return write_value(out, *entry.expanded());
  visit(entry, [&]<typename T>(const T& value) {
    if constexpr (module_of(T::kType) != 0) {
      out.begin_value(Encoding::kModule);
      out.length(module_of(T::kType));
      write(out, value);
      out.field(ModuleField::kEnd);
    } else if constexpr (T::kType != Type::kString) {
      write(out, value);
    }
  });
}

std::function<void(Writer&)> write_value_later(const Entry& entry) {
  const auto freeze = []<typename T>(const T& value) -> std::function<void(Writer&)> {
    if constexpr (requires { value.freeze(); }) {
      if (!value.is_packed()) {
        return [frozen = std::make_shared<typename T::Frozen>(value.freeze())](Writer& out) {
          write(out, *frozen);
        };
      }
    }
    return nullptr;
  };
  if (auto frozen = entry.is_short() ? nullptr : visit(entry, freeze)) return frozen;
  return
      [clone = std::shared_ptr(entry.clone({}, kNever))](Writer& out) { write_value(out, *clone); };
}

Result<Entry::Ptr> ValueReader::read(Reader& in, uint8_t type, std::string_view key,
                                     Time deadline) {
  using enum Encoding;
  const auto encoding = static_cast<Encoding>(type);
  // Redis and Valkey gave the same numbers to different encodings.
  if (version_ == kValkeyVersion && type >= kValkeyHashWithDeadlines) {
    if (type != kValkeyHashWithDeadlines)
      return fail("Valkey's RDB type {} is not supported", type);
    return make_entry(key, deadline, read_valkey_hash(in, limits_), in);
  }
  switch (encoding) {
    case kString:
      return read_string(in, key, deadline, scratch_);
    case kList:
    case kListZiplist:
    case kListQuicklist:
    case kListQuicklist2:
      return make_entry(key, deadline, read_list(in, encoding, limits_), in);
    case kSet:
    case kSetIntset:
    case kSetListpack:
      return make_entry(key, deadline, read_set(in, encoding, limits_), in);
    case kSortedSetText:
    case kSortedSet:
    case kSortedSetZiplist:
    case kSortedSetListpack:
      return make_entry(key, deadline, read_sorted_set(in, encoding, limits_), in);
    case kHash:
    case kHashZipmap:
    case kHashZiplist:
    case kHashListpack:
    case kHashWithDeadlinesRc:
    case kHashListpackWithDeadlinesRc:
    case kHashWithDeadlines:
    case kHashListpackWithDeadlines:
      return make_entry(key, deadline, read_hash(in, encoding, limits_), in);
    case kStream:
    case kStream2:
    case kStream3:
    case kStream4:
    case kStream5:
      return make_entry(key, deadline, read_stream(in, encoding, limits_), in);
    case kModule:
      return read_module(in, key, deadline, on_day);
    case kHashTemplateListpack:
    case kHashTemplateListpackRef:
    case kHashTemplateArray:
    case kHashTemplateArrayRef:
      return make_entry(key, deadline, hash_templates.read_hash(in, encoding, limits_), in);
    case kBitmap:
      if (version_ < kFirstVersionWithBitmaps) break;
      return make_entry(key, deadline, read_native_bitmap(in), in);
  }
  return unsupported(type);
}

std::string module_name(uint64_t id) {
  std::string name;
  for (int shift = 58; shift >= 10; shift -= 6) name += kModuleAlphabet[(id >> shift) % 64];
  return name;
}

}  // namespace roarkv::rdb
